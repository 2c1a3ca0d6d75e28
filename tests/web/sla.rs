//! Agreements in the binary: REST, a node that is really rented, a crash and a failover.

use hadoop_proto::yarn::{AllocateRequestProto, ApplicationSubmissionContextProto};
use ryarn_peers::http::Http;
use ryarn_peers::pretend::{Master, Node, User, ask};
use ryarn_rig::{ResourceManager, Sandbox, Setup, ZooKeeper, wait_until};
use serde_json::{Value, json};

const RYARN: &str = env!("CARGO_BIN_EXE_ryarn");

/// One node type `t`, at 0.001 a second, and one job kind `k`, which books 110 s.
fn enable(setup: &mut Setup, more: &[(&str, &str)]) {
    let least = [
        ("enabled", "true"),
        ("node-types", "t"),
        ("node-type.t.price-per-hour", "3.6"),
        ("job-kinds", "k"),
        ("job-kind.k.run-time", "100s"),
    ];
    for (key, value) in least.iter().chain(more) {
        setup.conf.yarn.set(&format!("ryarn.sla.{key}"), value);
    }
    setup.conf.yarn.set("ryarn.scheduler.promise-grace-ms", 0);
}

fn with_deadline(user: &User, deadline: &str) -> ApplicationSubmissionContextProto {
    let application_tags = vec!["sla.kind=k".into(), format!("sla.deadline={deadline}")];
    ApplicationSubmissionContextProto { application_tags, ..user.new_application() }
}

fn rest(resource_manager: &ResourceManager) -> Http {
    Http::rest(resource_manager.addresses().web)
}

#[test]
fn a_quote_is_an_offer_a_refusal_or_a_bad_request() {
    let off = crate::start("sla-off", |_| ());
    assert!(rest(&off).get("/sla/costs").expect(404).body.contains("ryarn.sla.enabled"));

    let resource_manager = crate::start("sla-quote", |setup| enable(setup, &[]));
    Node::new(resource_manager.addresses(), 1).register();
    let rest = rest(&resource_manager);
    for (terms, is_feasible) in [("deadline=1h&budget=5", true), ("deadline=1m", false)] {
        let quote = &rest.json(&format!("/sla/quote?kind=k&{terms}"))["quote"];
        assert_eq!(
            (&quote["feasible"], &quote["offer"][0]["price"]),
            (&json!(is_feasible), &json!(0.11))
        );
        assert_eq!(quote["reason"].is_string(), !is_feasible, "{quote}");
    }
    assert!(rest.get("/sla/quote?kind=x&deadline=1h").expect(400).body.contains("no job kind"));
    rest.get("/sla/agreements/application_1_0001").expect(404);
}

#[test]
fn a_node_is_rented_used_and_given_back_across_a_crash() {
    let mut resource_manager = crate::start("sla-renting", |setup| {
        let (dir, tracker) = (setup.sandbox.path("rented"), setup.addresses.tracker);
        let command =
            format!("{RYARN},provision,--resource-manager={tracker},--state-dir={}", dir.display());
        let renting = [
            ("provision.command", &*command),
            ("provision.drain-time", "3s"),
            ("node-type.t.max-rented", "1"),
            ("node-type.t.boot-time", "1s"),
            ("node-type.t.billing-period", "5s"),
        ];
        enable(setup, &renting);
        setup.recover_from_disk();
    });
    let (addresses, rest) = (resource_manager.addresses(), rest(&resource_manager));
    let user = User::connect(addresses);
    let mut master = Master::connect(addresses, &user, &with_deadline(&user, "1h"));
    master.register().unwrap();
    let mut request = AllocateRequestProto { ask: vec![ask(1024, 1)], ..Default::default() };
    let poll = || master.allocate(std::mem::take(&mut request)).unwrap().allocated_containers;
    let node = wait_until("a container", poll, |it| !it.is_empty())[0].node_id.clone().unwrap();
    let machine = &rest.json("/sla/plan")["plan"]["machine"][0];
    assert_eq!((&machine["node"], &machine["state"]), (&json!(node.to_string()), &json!("UP")));
    master.finish().unwrap();

    resource_manager.kill();
    resource_manager.restart();
    let machines = || rest.json("/sla/plan")["plan"]["machine"].clone();
    wait_until("the node to be given back", machines, |it| it[0].is_null());
    let sandbox = &resource_manager.setup().sandbox;
    wait_until("its process to end", || sandbox.pids(), |pids| *pids == [resource_manager.pid()]);
    let agreement = rest.json(&format!("/sla/agreements/{}", master.application));
    assert_eq!(agreement["agreement"]["state"], "SUCCEEDED");
    let costs = &rest.json("/sla/costs")["costs"];
    let (account, bill) = (&costs["user"][0], &costs["nodeType"][0]);
    assert_eq!((&account["name"], &account["succeeded"]), (&json!("alice"), &json!(1)));
    let seconds = bill["nodeSeconds"].as_u64().unwrap();
    assert_eq!((&bill["nodesRented"], seconds % 5), (&json!(1), 0));
    assert_eq!(bill["cost"], seconds as f64 / 1000.0);
}

#[test]
fn a_failover_loses_no_agreement() {
    let zookeeper = ZooKeeper::start(&Sandbox::new("sla-zookeeper"));
    let mut first = crate::start("sla-failover", |setup| {
        enable(setup, &[]);
        setup.make_highly_available(&zookeeper);
    });
    first.wait_until_active();
    let second =
        ResourceManager::start(first.setup().partner(first.setup().implementation.clone()));
    Node::new(first.addresses(), 1).register();
    let user = User::connect(first.addresses());
    for deadline in ["1h", "2h", "1s"] {
        user.submit(&with_deadline(&user, deadline)).unwrap();
    }
    let promises = |resource_manager: &ResourceManager| {
        let all = rest(resource_manager).json("/sla/agreements");
        let promise =
            |it: &Value| json!([it["id"], it["deadline"], it["price"], it["reason"], it["risk"]]);
        all["agreements"]["agreement"].as_array().unwrap().iter().map(promise).collect::<Vec<_>>()
    };
    let before = promises(&first);
    assert_eq!(before.len(), 3);

    first.stop();
    second.wait_until_active();
    assert_eq!(promises(&second), before);
    assert_eq!(rest(&second).json("/sla/costs")["costs"]["user"][0]["rejected"], 1);
}
