//! Input that is too large, too deep, circular or damaged.

use ryarn_conf::Settings;

use crate::{FAIR, assert_has, directory, load, load_words, xml};

fn refusal(text: &str) -> String {
    load(&[("yarn-site.xml", text)]).unwrap_err()
}

#[test]
fn the_schedulers_files_have_the_same_limits() {
    let wide = format!(
        "<!DOCTYPE c [<!ENTITY e '{}'>]><c>{}</c>",
        "x".repeat(100_000),
        "&e;".repeat(10_000)
    );
    for (name, site) in [("capacity-scheduler.xml", xml(&[])), ("fair-scheduler.xml", xml(&[FAIR]))]
    {
        for (text, reason) in [
            (wide.clone(), "more than 16 MiB"),
            (r#"<!DOCTYPE c [<!ENTITY a SYSTEM "part">]><c>&a;</c>"#.to_owned(), "loop"),
            ("<queue name='q'>".repeat(100_000), "nest more than 100 deep"),
        ] {
            let files = [("yarn-site.xml", site.clone()), (name, text), ("part", "&a;".to_owned())];
            assert_has(&load(&files).unwrap_err(), reason);
        }
    }
}

#[test]
fn entity_bombs_are_refused() {
    let level = |n: usize| format!("<!ENTITY e{n} \"{}\">", format!("&e{};", n - 1).repeat(10));
    let laughs = format!("<!ENTITY e0 \"\">{}", (1..=12).map(level).collect::<String>());
    let wide = format!("<!ENTITY e12 \"{}\">", "x".repeat(100_000));
    for (entities, uses) in [(laughs, "&e12;".to_owned()), (wide, "&e12;".repeat(10_000))] {
        for body in [format!("<c>{uses}</c>"), format!("<c a='{uses}'/>")] {
            let refusal = refusal(&format!("<!DOCTYPE c [{entities}]>{body}"));
            let reasons = ["more than 16 MiB", "too large entity expansion"];
            assert!(reasons.iter().any(|reason| refusal.contains(reason)), "{refusal}");
        }
    }
}

#[test]
fn loops_are_refused() {
    for text in [
        r#"<c><include href="yarn-site.xml"/></c>"#,
        r#"<!DOCTYPE c [<!ENTITY a "&b;"><!ENTITY b "&a;">]><c>&a;</c>"#,
        r#"<!DOCTYPE c [<!ENTITY % a "&#37;a;"> %a;]><c/>"#,
        &xml(&[("ryarn.server.io-threads", "${a}"), ("a", "${b}"), ("b", "${a}")]),
    ] {
        assert_has(&refusal(text), "loop");
    }
}

#[test]
fn include_fan_out_is_refused() {
    let includes =
        |name: &str| format!("<c>{}</c>", format!("<include href='{name}'/>").repeat(100));
    let files = [("yarn-site.xml", includes("a")), ("a", includes("b")), ("b", "<c/>".into())];
    assert_has(&load(&files).unwrap_err(), "more than 1000 files");
}

#[test]
fn depth_and_size_are_limited() {
    assert_has(&refusal(&"<a>".repeat(100_000)), "nest more than 100 deep");
    assert_has(&refusal(r#"<c><include href="."/></c>"#), "is not a regular file");
    let long = xml(&[("ryarn.scheduler.pace", "${a}${a}"), ("a", &"x".repeat(600_000))]);
    assert_has(&refusal(&long), "longer than 1 MiB");

    let directory = directory(&[("yarn-site.xml", "")]);
    let file = std::fs::File::create(directory.path().join("yarn-site.xml")).unwrap();
    file.set_len(65 << 20).unwrap();
    let errors = ryarn_conf::load(Some(directory.path()), &[]).unwrap_err();
    assert_has(&errors.to_string(), "beyond 64 MiB");
}

#[test]
fn the_queue_tree_is_limited() {
    let flat = |count: usize| {
        let names: Vec<_> = (0..count).map(|n| format!("q{n}")).collect();
        let key = |setting: &str| format!("yarn.scheduler.capacity.root.{setting}");
        let weights =
            names.iter().take(5000).map(|name| (key(&format!("{name}.capacity")), "1w".to_owned()));
        Settings::from_pairs(weights.chain([(key("queues"), names.join(","))]))
    };
    assert_eq!(flat(5000).unwrap().scheduler.capacity.root.walk().count(), 5001);
    assert_has(&flat(50_000).unwrap_err().to_string(), "more than 50000 queues");

    let deep = |levels: usize| {
        let level = |n| format!("root{0}.queues=q root{0}.q.capacity=100 ", ".q".repeat(n));
        load_words("yarn.scheduler.capacity.", &(0..levels - 1).map(level).collect::<String>())
    };
    assert!(deep(32).is_ok());
    assert_has(&deep(33).unwrap_err().to_string(), "more than 32 levels");
}

#[test]
fn a_files_text_cannot_break_out_of_its_message() {
    let loaded = load(&[("yarn-site.xml", xml(&[("ryarn.a\nb\u{1b}[2J", "1")]))]).unwrap();
    assert_has(&loaded.notices[0].to_string(), r"ryarn.a\nb\u{1b}[2J");
}

#[test]
fn damaged_files_load_or_are_refused_by_name() {
    let queues = include_str!("../../examples/queues/capacity-scheduler.xml");
    let doctype = r#"<!DOCTYPE c [<!ENTITY % p "<!ENTITY a 'é&#48;'>">%p;]><c b="&a;">&a;<include href="x"><fallback/></include></c>"#;
    let pieces = [
        "<",
        ">",
        "&",
        ";",
        "'",
        "\"",
        "${",
        "}",
        "[",
        "]",
        "-",
        "%",
        "é",
        "w",
        "9999999999",
        "&#",
        ",",
        "=",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..2000 {
        let mut bytes = [queues, doctype][round % 2].as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..bytes.len());
            let end = bytes.len().min(start + random.usize(..3));
            bytes.splice(start..end, random.choice(pieces).unwrap().bytes());
        }
        match load(&[("capacity-scheduler.xml", bytes)]) {
            Ok(loaded) => assert!(!loaded.settings.scheduler.capacity.root.is_leaf()),
            Err(errors) => assert_has(&errors, "capacity-scheduler.xml"),
        }
    }
}

#[test]
fn damaged_allocation_files_load_or_are_refused_by_name() {
    let example = include_str!("../../examples/fair/fair-scheduler.xml");
    let pieces = ["<", ">", "/", "\"", "%", "é", ",", "=", ".", "-", " ", "99999999999999999999"];
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..1000 {
        let mut bytes = example.as_bytes().to_vec();
        let start = random.usize(..bytes.len() - 3);
        bytes.splice(start..start + random.usize(..3), random.choice(pieces).unwrap().bytes());
        match load(&[("yarn-site.xml", xml(&[FAIR]).into_bytes()), ("fair-scheduler.xml", bytes)]) {
            Ok(loaded) => assert!(!loaded.settings.scheduler.fair.placement_rules.is_empty()),
            Err(errors) => assert_has(&errors, "fair-scheduler.xml"),
        }
    }
}
