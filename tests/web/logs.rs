//! Audit lines, summaries and `/logLevel`.

use std::fs::read_to_string;

use hadoop_proto::methods::{APPLICATION_CLIENT, ForceKillApplication};
use hadoop_proto::yarn::KillApplicationRequestProto;
use ryarn_peers::http::Http;
use ryarn_peers::pretend::{Master, Node, User, ask};
use ryarn_rig::{Rpc, wait_until};
use serde_json::json;

use crate::start;

const FORGERY: &str = "x\tRESULT=SUCCESS,state=FINISHED\r\nUSER=root\u{2028}\\";

#[test]
fn a_users_text_forges_no_line_and_no_field() {
    let manager = start("log-files", |setup| {
        for kind in ["audit", "summary"] {
            let file = setup.sandbox.path(kind);
            setup.conf.yarn.set(&format!("ryarn.log.{kind}.file"), file.display());
        }
    });
    let alice = User::connect(manager.addresses());
    let mut context = alice.new_application();
    context.application_name = Some(FORGERY.into());
    let application_id = alice.submit(&context).ok();
    let request = KillApplicationRequestProto { application_id, diagnostics: Some(FORGERY.into()) };
    let killer = Rpc::simple(manager.addresses().client, APPLICATION_CLIENT, FORGERY);
    killer.call::<ForceKillApplication>(&request).unwrap();

    let read = |kind| read_to_string(manager.setup().sandbox.path(kind)).unwrap();
    let summary = wait_until("the summary", || read("summary"), |text| !text.is_empty());
    let escaped = r"name=x\tRESULT\=SUCCESS\,state\=FINISHED\r\nUSER\=root\u{2028}\\,user=alice,";
    assert!(summary.contains(escaped) && summary.lines().count() == 1, "{summary}");
    let audit = read("audit");
    let results =
        |line: &str| line.split('\t').filter(|field| field.starts_with("RESULT=")).count();
    // The submission, the kill and the end.
    assert_eq!(audit.lines().map(results).collect::<Vec<_>>(), [1, 1, 1], "{audit}");
    let log = manager.log();
    assert!(!log.contains("RMAuditLogger") && !log.contains("\nUSER="), "{log}");
}

#[test]
fn changes_to_labels_and_nodes_are_audited_over_http_too() {
    let manager = start("log-rest", |setup| {
        (setup.conf.yarn)
            .set("yarn.node-labels.enabled", true)
            .set("yarn.acl.enable", true)
            .set("yarn.admin.acl", "erin")
            .set("ryarn.log.audit", "calls");
    });
    let (mut node, http) = (Node::new(manager.addresses(), 1), Http::rest(manager.addresses().web));
    node.register();
    let label = json!({"nodeLabelInfo": [{"name": "gpu"}]});
    http.send("POST", "/add-node-labels?user.name=bob", &label).expect(401);
    http.send("POST", "/add-node-labels?user.name=erin", &label).expect(200);
    let size = json!({"resource": {"memory": 2048, "vCores": 2}});
    http.send("POST", &format!("/nodes/{}/resource?user.name=erin", node.id), &size).expect(200);
    let log = manager.log();
    for (user, operation, result) in [
        ("bob", "addToClusterNodeLabels", "FAILURE"),
        ("erin", "addToClusterNodeLabels", "SUCCESS"),
        ("erin", "updateNodeResource", "SUCCESS"),
    ] {
        let line = format!("{user}\tIP=127.0.0.1\tOPERATION={operation}\tTARGET=AdminService");
        assert!(log.contains(&format!("USER={line}\tRESULT={result}")), "{log}");
    }
}

#[test]
fn an_administrator_changes_what_is_logged() {
    let manager = start("log-level", |setup| _ = setup.conf.yarn.set("yarn.admin.acl", "erin"));
    let (addresses, http) = (manager.addresses(), Http::new(manager.addresses().web));
    let mut node = Node::new(addresses, 1);
    node.register();
    let mut master = Master::registered(addresses, &User::connect(addresses));
    let mut grants_logged = || {
        master.obtain(&mut node, ask(1024, 1));
        manager.log().matches("AM Allocated Container").count()
    };
    let set = |user: &str, logger: &str, level: &str| {
        http.get(&format!("/logLevel?user.name={user}&log={logger}&level={level}"))
    };
    set("bob", "ryarn::container_audit", "INFO").expect(403);
    assert_eq!(grants_logged(), 0);
    set("erin", "ryarn::container_audit", "info").expect(200);
    // The loop looks at the levels between its turns.
    User::connect(addresses).observer.nodes();
    assert_eq!(grants_logged(), 1);
    set("erin", "ryarn::container_audit", "OFF").expect(200);
    assert_eq!(grants_logged(), 1);

    assert!(set("erin", "root", "WARN").body.contains("Effective Level: <b>WARN"));
    Node::new(addresses, 2).register();
    assert!(!manager.log().contains("127.1.0.2"));
    assert!(set("erin", "root", "loud").body.contains("Bad Level"));
    let page = set("erin", "%3Cscript%3E%0A%3C!--%20OUTPUT%20--%3E", "INFO").body;
    assert!(!page.contains("<script") && page.contains("no logger"), "{page}");
}
