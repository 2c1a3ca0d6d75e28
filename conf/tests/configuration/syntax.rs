//! The XML, its encodings, includes and variables.

use ryarn_conf::{Loaded, Origin};

use crate::{assert_has, directory, keys, load, property, xml};

fn get(loaded: &Loaded, key: &str) -> Option<String> {
    loaded.configuration.get(key).unwrap()
}

fn site(body: &str) -> Result<Loaded, String> {
    load(&[("yarn-site.xml", format!("<configuration>{body}</configuration>"))])
}

#[test]
fn reads_each_form_of_property() {
    let cases = [
        ("<property><name>\n k </name><value> v </value></property>", Some(" v ")),
        (
            "<property><value>v</value><name>k</name><description>d</description></property>",
            Some("v"),
        ),
        (r#"<property name="k" value="a&amp;&#98;"/>"#, Some("a&b")),
        (r#"<property name="k" value=""/>"#, Some("")),
        (
            "<x><property><name>k</name><value>a<!-- -->b<![CDATA[<c>]]>&lt;</value></property></x>",
            Some("ab<c><"),
        ),
        ("<property><name>k</name><value></value></property>", None),
        (
            "<property><name>k</name><value>1</value></property><property><name>k</name><value/></property>",
            Some("1"),
        ),
        (r#"<property name="k" value="1"/><property name="k" value="2"/>"#, Some("2")),
        (r#"<property name="k" final="true"/><property name="k" value="2"/>"#, None),
        (
            r#"<property name="k" value="1"><final> true</final></property><property name="k" value="2"/>"#,
            Some("2"),
        ),
    ];
    for (body, value) in cases {
        assert_eq!(get(&site(body).unwrap(), "k").as_deref(), value, "{body}");
    }
}

#[test]
fn later_files_win_unless_a_key_is_final_and_overrides_always_do() {
    let core = r#"<c><property name="a" value="core"/><property name="b" value="core" final="true"/>
        <property name="c" value="core" final="true"/></c>"#;
    let yarn = xml(&[("a", "yarn"), ("b", "yarn")]);
    let directory = directory(&[("core-site.xml", core), ("yarn-site.xml", &yarn)]);
    let loaded = ryarn_conf::load(Some(directory.path()), &[("c".into(), "flag".into())]).unwrap();
    assert_eq!(["a", "b", "c"].map(|key| get(&loaded, key).unwrap()), ["yarn", "core", "flag"]);
    let notice = crate::relative(&loaded.notices[0].to_string(), directory.path());
    assert_eq!(notice, "yarn-site.xml:3: b: ignored: it is final at core-site.xml:1");
}

#[test]
fn the_schedulers_file_cannot_set_the_sites_keys() {
    let key = "yarn.scheduler.minimum-allocation-mb";
    let queues = xml(&[
        (key, "64"),
        ("share", "100"),
        ("yarn.scheduler.capacity.root.queues", "a"),
        ("yarn.scheduler.capacity.root.a.capacity", "${share}"),
    ]);
    let loaded = load(&[("capacity-scheduler.xml", queues)]).unwrap();
    assert_eq!(loaded.settings.scheduler.minimum_allocation.memory_mb(), 1024);
    assert_eq!(keys(&loaded.notices), [key]);
}

#[test]
fn a_deprecated_key_is_its_successor() {
    let body = property("net.topology.script.file.name", "old")
        + &property("topology.script.file.name", "new");
    assert_eq!(get(&site(&body).unwrap(), "net.topology.script.file.name").unwrap(), "new");
}

#[test]
fn properties_that_are_lost_get_a_notice() {
    for body in [
        "<Property><name>k</name><value>v</value></Property>",
        "<property><name>k</name><value>v</value><name>l</name><value>w</value></property>",
        "<property><Name>k</Name><value>v</value></property>",
        "<property><name>k</name><value>v</value><property><name>l</name></property></property>",
    ] {
        let loaded = site(body).unwrap();
        assert_eq!((get(&loaded, "k"), loaded.notices.len()), (None, 1), "{body}");
    }
}

#[test]
fn expands_variables() {
    let cases = [
        ("${a}-${b${a}}", "1-nested"),
        ("${a}${none}${a}", "1${none}${a}"),
        ("${a}${k}", "${a}${k}"),
        ("${ a}${}${a", "${ a}${}${a"),
        ("${env.CARGO_PKG_NAME}", "ryarn-conf"),
        ("${env.RYARN_UNSET:-x}${env.RYARN_UNSET-y}", "xy"),
        ("${yarn.resourcemanager.address}", "0.0.0.0:8032"),
        ("${java.io.tmpdir}", "/tmp"),
    ];
    for (value, expanded) in cases {
        let loaded = load(&[("core-site.xml", xml(&[("a", "1"), ("b1", "nested"), ("k", value)]))]);
        assert_eq!(get(&loaded.unwrap(), "k").unwrap(), expanded);
    }
}

#[test]
fn includes_are_spliced_in_place() {
    let main = r#"<c xmlns:xi="http://www.w3.org/2001/XInclude">
        <property name="a" value="before"/>
        <xi:include href="parts/one.xml"><xi:fallback><property name="c" value="unused"/></xi:fallback></xi:include>
        <xi:include href="none.xml"><xi:fallback><property name="d" value="fallback"/></xi:fallback></xi:include>
        <property name="b" value="after"/></c>"#;
    let loaded = load(&[
        ("yarn-site.xml", main),
        ("parts/one.xml", r#"<c><include href="two.xml"/></c>"#),
        ("parts/two.xml", &xml(&[("b", "inner"), ("a", "inner")])),
    ])
    .unwrap();
    let values = ["a", "b", "c", "d"].map(|key| get(&loaded, key).unwrap_or_default());
    assert_eq!(values, ["inner", "after", "", "fallback"]);
    let origin = &loaded.configuration.property("a").unwrap().origin;
    assert!(
        matches!(origin, Origin::File { path, line: Some(3) } if path.ends_with("parts/two.xml"))
    );
}

#[test]
fn an_include_must_be_local_and_there() {
    let other = directory(&[("a b.xml", xml(&[("k", "v")]))]);
    let by_url = format!(r#"<include href="file://{}/a%20b.xml"/>"#, other.path().display());
    assert_eq!(get(&site(&by_url).unwrap(), "k").unwrap(), "v");
    let missing = site(r#"<include href="none.xml"/>"#).unwrap_err();
    assert_has(&missing, r#"yarn-site.xml:1: the included file "none.xml" does not exist"#);
    let remote = site(r#"<include href="hdfs://localhost/a.xml"><fallback/></include>"#);
    assert_has(&remote.unwrap_err(), "is not a local file");
}

#[test]
fn expands_entities() {
    let main = r#"<!DOCTYPE c [
          <!-- It's a comment, with <!ENTITY host "wrong"> -->
          <!ENTITY host "rm&#46;&domain;">
          <!ENTITY % shared SYSTEM "shared.dtd"> %shared;
          <!ENTITY whole '<property name="b" value="&host;"/>'>
          <!ENTITY more SYSTEM "more.xml">
        ]><c><property><name>a</name><value>&host;:1</value></property>&whole;&more;</c>"#;
    let loaded = load(&[
        ("yarn-site.xml", main),
        ("shared.dtd", r#"<!ENTITY domain "example">"#),
        ("more.xml", &(property("c", "&domain;") + &property("d", "4"))),
    ])
    .unwrap();
    let values = ["a", "b", "c", "d"].map(|key| get(&loaded, key).unwrap());
    assert_eq!(values, ["rm.example:1", "rm.example", "example", "4"]);
}

#[test]
fn reads_files_as_people_save_them() {
    let body = xml(&[("first", "1"), ("k", "caf\u{e9}")]);
    let declared = |encoding: &str| format!(r#"<?xml version="1.0" encoding="{encoding}"?>{body}"#);
    let utf16 =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let forms: [Vec<u8>; 8] = [
        format!("\u{feff}{}", declared("UTF-8")).into(),
        format!("  {}", declared("utf8")).into(),
        body.replace('\n', "\r\n").into(),
        body.replace('\n', "\r").into(),
        declared("UTF-16").into(),
        declared("ISO-8859-1").chars().map(|c| c as u8).collect(),
        utf16(&format!("\u{feff}{}", declared("UTF-8")), u16::to_le_bytes),
        utf16(&declared("UTF-16"), u16::to_be_bytes),
    ];
    for bytes in forms {
        let loaded = load(&[("yarn-site.xml", bytes)]).unwrap();
        let property = loaded.configuration.property("k").unwrap();
        assert_eq!(property.value, "caf\u{e9}");
        assert!(matches!(property.origin, Origin::File { line: Some(3), .. }));
    }
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    let cases: [(&[u8], &str); 9] = [
        (b"", ":1: the file holds no XML element"),
        (b"<c>\n<property>\n</c>", ":3: malformed XML: expected `</property>`"),
        (b"<c>\n<property>\n", ":2: malformed XML: <property> is never closed"),
        (b"<c/>\n<c/>", ":2: malformed XML: <c> comes after"),
        (b"<c/>\n\noops", ":3: malformed XML: text outside"),
        (b"<c>\n&nbsp;</c>", ":2: malformed XML: the entity \"nbsp\""),
        (b"<c>\na & b</c>", ":2: malformed XML"),
        (b"<c>\n<p a='1' a='2'/></c>", ":2: malformed XML"),
        (b"<c>\ncaf\xe9</c>", ":2: the text is not valid UTF-8"),
    ];
    for (bytes, message) in cases {
        let errors = load(&[("core-site.xml", bytes), ("yarn-site.xml", bytes)]).unwrap_err();
        assert_has(&errors, &format!("core-site.xml{message}"));
        assert_has(&errors, &format!("yarn-site.xml{message}"));
    }
}

#[test]
fn the_directory_must_exist() {
    let empty = tempfile::TempDir::new().unwrap();
    let errors = ryarn_conf::load(Some(&empty.path().join("none")), &[]).unwrap_err();
    assert_has(&errors.to_string(), "none: the configuration directory cannot be read");
    let loaded = ryarn_conf::load(Some(empty.path()), &[]).unwrap();
    assert_has(&loaded.notices[0].message, "the defaults apply");
}
