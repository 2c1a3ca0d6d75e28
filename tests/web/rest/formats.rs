//! What holds on every route: the choice of format, and the errors of the protocol.

use ryarn_peers::http::{Http, JSON, XML};
use serde_json::json;

use crate::start;

#[test]
fn replies_and_errors_come_in_the_accepted_format() {
    let ryarn = start("formats", |_| ());
    let rest = Http::rest(ryarn.addresses().web);
    for path in ["", "/", "/info", "/info/"] {
        assert_eq!(rest.json(path)["clusterInfo"]["haState"], "ACTIVE", "{path}");
    }
    assert_eq!(rest.json("/userinfo?user.name=%3Cb%3E")["requestedUser"], "<b>");
    let xml = rest.call("GET", "/userinfo?user.name=%3Cb%3E", &[("Accept", XML)], "").expect(200);
    assert!(xml.header("content-type").starts_with(XML));
    assert!(xml.body.ends_with("<requestedUser>&lt;b&gt;</requestedUser></clusterUserInfo>"));

    let wrong_method = rest.send("PUT", "/info", &json!({})).expect(503);
    assert!(wrong_method.header("content-type").starts_with(JSON));
    assert_eq!(wrong_method.json()["RemoteException"]["exception"], "WebApplicationException");
    let in_xml = rest.call("DELETE", "/info", &[("Accept", XML)], "").expect(503);
    assert!(in_xml.body.contains("<message>this path does not take DELETE</message>"));
    let plain = rest.call("GET", "/info", &[("Accept", "text/plain")], "").expect(503);
    assert!(plain.body.contains("Accept must admit"));
}
