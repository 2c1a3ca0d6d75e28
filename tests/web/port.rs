//! What holds for the whole port: callers, guards, limits and `/conf`.

use std::io::{Read, Write};
use std::net::TcpStream;

use ryarn_peers::http::{Http, JSON};
use ryarn_rig::STEP_DEADLINE;
use serde_json::json;

fn caller(http: &Http, query: &str, cookie: &str) -> String {
    let path = format!("/ws/v1/cluster/userinfo{query}");
    let answer = http.call("GET", &path, &[("Cookie", cookie)], "").expect(200);
    answer.json()["requestedUser"].as_str().unwrap().to_owned()
}

#[test]
fn a_caller_is_named_by_the_query_the_cookie_or_the_static_user() {
    let rm = crate::start("callers", |setup| {
        (setup.conf.core.set("hadoop.http.staticuser.user", "guest"))
            .set("hadoop.proxyuser.hue.users", "ann")
            .set("hadoop.proxyuser.hue.hosts", "127.0.0.1");
    });
    let http = Http::new(rm.addresses().web);
    let greeting = http.call("OPTIONS", "/logLevel?user.name=b%26%22%C3%B6", &[], "").expect(200);
    let cookie = greeting.header("Set-Cookie").split(';').next().unwrap();
    for (query, cookie, expected) in [
        ("", "", "guest"),
        ("?user.name=", "", "guest"),
        ("", &format!("other=1; {cookie}"), "b&\"ö"),
        ("?user.name=ann", cookie, "ann"),
        ("", "hadoop.auth=\"u=ann&p=ann&t=simple&e=1\"", "guest"),
        ("?user.name=hue&doAs=ann", "", "ann"),
        ("?doAs=ann", "", "guest"),
    ] {
        assert_eq!(caller(&http, query, cookie), expected, "{query} {cookie}");
    }
    http.get("/ws/v1/cluster/userinfo?user.name=hue&doas=bob").expect(403);
    http.get("/ws/v1/cluster/userinfo?user.name=bob&doAs=ann").expect(403);
    http.get("/conf?user.name=a%0Ab").expect(400);
    let missing = http.get("/nowhere").expect(404);
    assert_eq!(missing.header("X-Content-Type-Options"), "nosniff");
    assert_eq!(missing.header("X-Frame-Options"), "SAMEORIGIN");
}

#[test]
fn the_sites_guards_are_kept() {
    let rm = crate::start("guards", |setup| {
        (setup.conf.core.set("hadoop.http.authentication.simple.anonymous.allowed", false))
            .set("hadoop.security.authorization", true)
            .set("hadoop.security.instrumentation.requires.admin", true);
        setup.conf.yarn.set("yarn.admin.acl", "boss");
        (setup.conf.yarn.set("yarn.resourcemanager.webapp.rest-csrf.enabled", true))
            .set("yarn.resourcemanager.webapp.rest-csrf.methods-to-ignore", "HEAD");
    });
    for path in ["/conf", "/jmx", "/metrics", "/prom"] {
        let status = |user| Http::new(rm.addresses().web).get(&format!("{path}?user.name={user}"));
        assert_eq!(["ann", "boss"].map(|user| status(user).status), [403, 200], "{path}");
    }
    let http = Http::rest(rm.addresses().web);
    http.get("/info").expect(401);
    let status = |headers: &[_]| http.call("GET", "/info?user.name=ann", headers, "").status;
    let browser = ("User-Agent", "Mozilla/5.0");
    assert_eq!(
        [&[][..], &[browser], &[browser, ("X-XSRF-HEADER", "")]].map(status),
        [200, 400, 200]
    );
}

#[test]
fn a_peer_that_is_silent_or_outsize_loses_its_connection() {
    let rm = crate::start("limits", |setup| {
        setup.conf.core.set("hadoop.http.idle_timeout.ms", 1000);
    });
    let long = format!("GET /conf HTTP/1.1\r\nLong: {}", "x".repeat(128 << 10));
    let streams = ["", "GET /conf HTTP/1.1\r\nHo", "GET /conf HTTP/1.1\r\n\r\n", "\0\0\r\n", &long];
    let streams = streams.map(|text| {
        let mut stream = TcpStream::connect(rm.addresses().web).unwrap();
        stream.set_read_timeout(Some(STEP_DEADLINE)).unwrap();
        stream.write_all(&text.as_bytes()[..text.len().min(128 << 10)]).unwrap();
        stream
    });
    let statuses = streams.map(|mut stream| {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        text.split(' ').nth(1).unwrap_or("none").to_owned()
    });
    assert_eq!(statuses, ["none", "none", "200", "400", "431"]);
    assert_eq!(Http::new(rm.addresses().web).get("/isActive").expect(200).body, "I am Active!");
}

#[test]
fn conf_shows_the_sites_keys_without_their_secrets() {
    let rm = crate::start("conf", |setup| {
        (setup.conf.core.set("hadoop.security.sensitive-config-keys", "^own\\.,\n  pin$"))
            .set("db.password", "hidden-1")
            .set("hadoop.zk.auth", "digest:rm:hidden-2")
            .set("card.pin", "hidden-3")
            .set("db.url", "db://u:${db.password}@h")
            .set("motto", "<a> & ${yarn.fail-fast}");
    });
    let http = Http::new(rm.addresses().web);
    let json = |path| http.call("GET", path, &[("Accept", JSON)], "").expect(200);
    let (all_xml, all_json) = (http.get("/conf").expect(200).body, json("/conf").body);
    assert!(all_xml.contains("<name>db.password</name><value>******</value>"), "{all_xml}");
    assert!(all_xml.contains("<value>&lt;a&gt; &amp; ${yarn.fail-fast}</value>"), "{all_xml}");
    for all in [all_xml, all_json] {
        assert!(all.contains("db://u:${db.password}@h") && !all.contains("hidden"), "{all}");
    }
    let motto = json!({"key": "motto", "value": "<a> & false", "isFinal": false, "resource": "core-site.xml"});
    assert_eq!(json("/conf?name=motto").json(), json!({ "property": motto }));
    assert_eq!(json("/conf?name=card.pin").json()["property"]["value"], "<redacted>");
    http.get("/conf?name=unset").expect(404);
}
