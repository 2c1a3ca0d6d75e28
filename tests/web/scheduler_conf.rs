//! Mutable queues: what is stored, and who may change them.

use ryarn_peers::http::{Http, XML};
use ryarn_peers::pretend::{Master, User};
use ryarn_rig::{Observer, Setup};
use serde_json::{Value, json};

use crate::start;

const STORE: &str = "yarn.scheduler.configuration.store.class";
const ADD_B: &str = "<sched-conf>
  <add-queue><queue-name>root.b</queue-name><params>
    <entry><key>capacity</key><value>40</value></entry>
    <entry><key>acl_administer_queue</key><value>bob</value></entry>
  </params></add-queue>
  <update-queue><queue-name>root.default</queue-name><params>
    <entry><key>capacity</key><value>60</value></entry>
  </params></update-queue>
</sched-conf>";

fn update(path: &str, key: &str, value: &str) -> Value {
    let params = json!({"entry": [{"key": key, "value": value}]});
    json!({"update-queue": [{"queue-name": path, "params": params}]})
}

fn add_b(http: &Http) {
    http.call("PUT", "/scheduler-conf?user.name=erin", &[("Content-Type", XML)], ADD_B).expect(200);
}

#[test]
fn changes_outlast_a_restart_unless_the_store_is_memory() {
    for (store, recovers, version) in
        [("leveldb", true, "2"), ("fs", false, "2"), ("memory", true, "1")]
    {
        let mut manager = start("queue-store", |setup| {
            setup
                .conf
                .yarn
                .set(STORE, store)
                .set("yarn.resourcemanager.recovery.enabled", recovers);
        });
        let http = Http::rest(manager.addresses().web);
        add_b(&http);
        let refused = http.send("PUT", "/scheduler-conf", &update("root.b", "capacity", "much"));
        assert!(refused.expect(400).body.contains("root.b.capacity"));
        Master::registered(manager.addresses(), &User::connect(manager.addresses()));
        manager.restart();
        assert_eq!(http.json("/scheduler-conf/version"), json!({"versionID": version}));
        let observer = Observer::connect(manager.addresses().client);
        assert_eq!(observer.queue("root").child_queues.len().to_string(), version);
        assert_eq!(observer.applications().len(), usize::from(recovers));
    }
}

#[test]
fn the_body_of_hadoop_3_5s_command_is_read_and_an_unknown_one_is_refused() {
    let manager = start("queue-bodies", |setup| {
        setup.conf.yarn.set(STORE, "memory").set("yarn.node-labels.enabled", true);
    });
    let http = Http::rest(manager.addresses().web);
    let put = |body| http.send("PUT", "/scheduler-conf", &body);
    let limit = "yarn.scheduler.capacity.maximum-applications";
    put(json!({
        "addQueueInfo": [{"queue": "root.b", "params": {"capacity": "40"}}],
        "removeQueueInfo": [],
        "updateQueueInfo": [{"queue": "root.default", "params": {"capacity": "60"}}],
        "subClusterId": "",
        "globalParams": {limit: "5000"},
    }))
    .expect(200);
    assert_eq!(Observer::connect(manager.addresses().client).queue("b").capacity(), 0.4);
    assert!(http.get("/scheduler-conf").body.contains(limit));
    put(json!({"globalParams": {limit: null}})).expect(200);
    assert!(!http.get("/scheduler-conf").body.contains(limit));

    let typo = json!({"add-queues": [{"queue-name": "root.c"}], "subClusterId": ""});
    assert!(put(typo.clone()).expect(400).body.contains("add-queues"));
    for path in ["/add-node-labels", "/replace-node-to-labels"] {
        http.send("POST", path, &typo).expect(400);
    }
}

#[test]
fn validation_sees_the_running_applications_and_changes_nothing() {
    let manager = start("queue-validation", |setup| _ = setup.conf.yarn.set(STORE, "memory"));
    let (addresses, http) = (manager.addresses(), Http::rest(manager.addresses().web));
    add_b(&http);
    let alice = User::connect(addresses);
    let master = Master::registered(addresses, &alice);
    http.send("PUT", "/scheduler-conf", &update("root.default", "state", "STOPPED")).expect(200);
    let mut removal = update("root.b", "capacity", "100");
    removal["remove-queue"] = "root.default".into();
    let validate = || http.send("POST", "/scheduler-conf/validate", &removal);
    assert!(validate().expect(400).body.contains("has applications"));
    alice.kill(master.application);
    assert!(!validate().expect(200).body.contains("root.default"));
    http.call("GET", "/scheduler-conf/format", &[("Sec-Fetch-Site", "cross-site")], "").expect(403);
    assert_eq!(alice.observer.queue("b").capacity(), 0.4);

    let mut conf = manager.setup().conf.clone();
    conf.yarn.set("yarn.scheduler.maximum-allocation-mb", 2048);
    conf.write(manager.conf_dir());
    assert!(validate().expect(400).body.contains("cannot be lowered"));
}

#[test]
fn a_queues_administrator_changes_that_queue_alone() {
    let configure = |setup: &mut Setup, acls_enabled: bool| {
        let policy = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.conf.\
                      QueueAdminConfigurationMutationACLPolicy";
        let yarn = setup.conf.yarn.set(STORE, "memory").set("yarn.admin.acl", "erin");
        yarn.set("yarn.scheduler.configuration.mutation.acl-policy.class", policy);
        yarn.set("yarn.acl.enable", acls_enabled);
        setup.conf.capacity.set("yarn.scheduler.capacity.root.acl_administer_queue", "erin");
    };
    let global = json!({"global-updates": {"entry": {"key": "variable", "value": "1"}}});
    let changes =
        [update("root.b", "maximum-applications", "5"), update("root", "state", "STOPPED"), global];
    for (acls_enabled, statuses) in [(false, [200, 400, 400]), (true, [403; 3])] {
        let manager = start("queue-admins", |setup| configure(setup, acls_enabled));
        let http = Http::rest(manager.addresses().web);
        add_b(&http);
        let put = |change| http.send("PUT", "/scheduler-conf?user.name=bob", change).status;
        assert_eq!(changes.each_ref().map(put), statuses);
        let (empty, variable) = (json!({}), update("root.b", "user-limit-factor", "${env.PATH}"));
        assert_eq!(put(&empty), statuses[2]);
        let refusal = http.send("POST", "/scheduler-conf/validate?user.name=erin", &variable);
        assert!(refusal.expect(400).body.contains("names a variable"));
        assert_eq!(http.get("/scheduler-conf/format?user.name=bob").status, statuses[2]);
    }
}

#[test]
fn queues_from_the_file_are_not_mutable() {
    let manager = start("queue-file", |_| {});
    let http = Http::rest(manager.addresses().web);
    assert!(http.get("/scheduler-conf").expect(400).body.contains(STORE));
    http.send("PUT", "/scheduler-conf", &update("root.default", "state", "STOPPED")).expect(400);
}
