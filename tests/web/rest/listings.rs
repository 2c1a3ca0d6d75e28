//! Listings that take many turns of the loop, and the settings that narrow REST.

use ryarn_peers::http::{Http, JSON, XML};
use ryarn_peers::pretend::{Node, User};
use serde_json::{Value, json};

use crate::start;

fn texts<'a>(list: &'a Value, name: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[name].as_str().unwrap()).collect()
}

#[test]
fn long_listings_are_whole_and_in_order() {
    let ryarn = start("listings", |_| ());
    let (rest, alice) = (Http::rest(ryarn.addresses().web), User::connect(ryarn.addresses()));
    let submit = |_| alice.submit(&alice.new_application()).unwrap();
    let submitted = Vec::from_iter((0..600).map(submit));
    submitted[255..258].iter().for_each(|&id| alice.kill(id));
    let ids = Vec::from_iter(submitted.iter().map(ToString::to_string));

    let all = rest.get("/apps").expect(200);
    assert_eq!(all.header("transfer-encoding"), "chunked");
    assert_eq!(texts(&all.json()["apps"]["app"], "id"), ids);
    // Stock's own oddity, which a JSON reader hides.
    assert!(all.body.contains(r#""entry":{"key":"memory-mb","value":"0"},"entry":{"key":"vc"#));
    let xml = rest.call("GET", "/apps", &[("Accept", XML)], "").body;
    assert!(xml.matches("<app>").count() == 600 && xml.ends_with("</app></apps>"));
    assert_eq!(texts(&rest.json("/apps?limit=257")["apps"]["app"], "id"), ids[..257]);
    assert_eq!(texts(&rest.json("/apps?states=killed")["apps"]["app"], "id"), ids[255..258]);
    let cut = rest.json("/apps?finalStatus=KILLED&limit=257");
    assert_eq!(texts(&cut["apps"]["app"], "id"), ids[255..257]);
    let counted = rest.json("/appstatistics?states=accepted");
    assert_eq!(counted["appStatInfo"]["statItem"][0]["count"], 597);

    let mut node = Node::new(ryarn.addresses(), 1);
    for port in 1..=300 {
        node.id.port = Some(port);
        node.register();
    }
    assert_eq!(texts(&rest.json("/nodes")["nodes"]["node"], "id").len(), 300);
}

#[test]
fn a_wide_queue_tree_is_whole() {
    let leaves = Vec::from_iter((0..100).map(|number| format!("q{number}")));
    let ryarn = start("tree", |setup| {
        let mut set = |key: &str, value: &str| {
            setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
        };
        set("queues", "wide,default");
        set("wide.capacity", "0");
        set("wide.queues", &leaves.join(","));
        leaves.iter().for_each(|leaf| set(&format!("wide.{leaf}.capacity"), "1w"));
    });
    let tree = Http::rest(ryarn.addresses().web).json("/scheduler");
    let top = &tree["scheduler"]["schedulerInfo"]["queues"]["queue"];
    assert_eq!(texts(top, "queueName"), ["default", "wide"]);
    assert_eq!(texts(&top[1]["queues"]["queue"], "queueName"), leaves);
}

#[test]
fn capacities_of_mixed_forms_and_other_resource_types_show_as_on_stock() {
    let ryarn = start("vectors", |setup| {
        setup.conf.yarn.set("yarn.resource-types", "gpu");
        setup.conf.yarn.set("yarn.resource-types.gpu.maximum-allocation", 4);
        for (key, value) in [
            (
                "resource-calculator",
                "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
            ),
            ("legacy-queue-mode.enabled", "false"),
            ("root.queues", "mixed,default,weighed"),
            ("root.mixed.capacity", "[memory=3072,vcores=2w]"),
            ("root.default.capacity", "33.3"),
            ("root.weighed.capacity", "2w"),
        ] {
            setup.conf.capacity.set(&format!("yarn.scheduler.capacity.{key}"), value);
        }
    });
    Node::new(ryarn.addresses(), 1).register();
    let tree = Http::rest(ryarn.addresses().web).json("/scheduler");
    let queues = &tree["scheduler"]["schedulerInfo"]["queues"]["queue"];
    assert_eq!(texts(queues, "mode"), ["mixed", "percentage", "weight"]);
    let share = |index: usize| &queues[index]["capacities"]["queueCapacitiesByPartition"][0];
    let vector = |index| &share(index)["queueCapacityVectorInfo"]["capacityVectorEntries"];
    assert_eq!(texts(vector(0), "resourceValue"), ["3072.0", "2.0w", "0.0"]);
    assert_eq!(vector(1)[0]["resourceValue"], "33.29999923706055%");
    assert_eq!(queues[0]["isAbsoluteResource"], false);
    let minimum = &share(0)["configuredMinResource"];
    assert_eq!([&minimum["memory"], &minimum["vCores"]], [3072, 0]);
    assert_eq!(minimum["resourceInformations"]["resourceInformation"][2]["maximumAllocation"], 4);
    assert_eq!([&queues[2]["capacity"], &queues[2]["normalizedWeight"]], [41.69922, 0.0]);
}

#[test]
fn settings_hide_applications_and_turn_submissions_off() {
    let ryarn = start("narrow", |setup| {
        setup.conf.core.set("hadoop.user.group.static.mapping.overrides", "alice=;bob=;observer=");
        setup.conf.capacity.set("yarn.scheduler.capacity.root.acl_administer_queue", "yarn");
        (setup.conf.yarn)
            .set("yarn.acl.enable", true)
            .set("yarn.admin.acl", "yarn")
            .set("yarn.webapp.filter-entity-list-by-user", true)
            .set("yarn.webapp.enable-rest-app-submissions", false);
    });
    let (rest, alice) = (Http::rest(ryarn.addresses().web), User::connect(ryarn.addresses()));
    let id = alice.submit(&alice.new_application()).unwrap().to_string();
    assert_eq!(texts(&rest.json("/apps?user.name=alice")["apps"]["app"], "id"), [&id]);
    assert_eq!(rest.json("/apps?user.name=bob"), json!({"apps": {}}));
    assert_eq!(alice.observer.applications(), []);
    for path in ["/apps", "/apps/new-application"] {
        let refusal = rest.send("POST", path, &json!({"application-id": id})).expect(403);
        assert!(refusal.body.contains("yarn.webapp.enable-rest-app-submissions"));
    }
    let mut node = Node::new(ryarn.addresses(), 1);
    node.register();
    let path = format!("/nodes/{}/resource?user.name=bob", node.id);
    rest.send("POST", &path, &json!({"resource": {"memory": 1, "vCores": 1}})).expect(403);
}

#[test]
fn bad_bodies_are_refused_and_change_nothing() {
    let ryarn = start("bodies", |_| ());
    let rest = Http::rest(ryarn.addresses().web);
    let id = rest.call("POST", "/apps/new-application", &[], "").json()["application-id"].clone();
    let entry = |value| json!({"entry": {"key": "k", "value": value}});
    for (member, value, cause) in [
        ("priority", json!("high"), "priority must be a whole number"),
        ("resource", json!({"memory": i64::MAX}), "maximum allowed allocation"),
        ("resource", json!({"memory": -1}), "is negative"),
        ("queue", json!(""), "the queue name is empty"),
        ("application-name", json!("n".repeat(70_000)), "at most 65536 bytes"),
        ("reservation-id", json!("soon"), "not a reservation id"),
        ("am-container-spec", json!({"local-resources": entry(json!({}))}), "needs a URL"),
        ("am-container-spec", json!({"application-acls": entry(json!("*"))}), "VIEW_APP"),
    ] {
        let refusal = rest.send("POST", "/apps", &json!({"application-id": id, member: value}));
        assert!(refusal.body.contains(cause), "{cause}: {}", refusal.body);
        refusal.expect(400);
    }
    let deep = rest.call("POST", "/apps", &[("Content-Type", JSON)], &"{\"a\":".repeat(10_000));
    assert!(deep.expect(400).body.contains("nests more than"));
    assert_eq!(rest.json("/apps"), json!({"apps": {}}));

    let mut node = Node::new(ryarn.addresses(), 1);
    node.register();
    let path = format!("/nodes/{}", node.id);
    for size in
        [json!({}), json!({"resource": {"memory": i64::MAX}}), json!({"resource": {"memory": -1}})]
    {
        rest.send("POST", &format!("{path}/resource"), &size).expect(400);
    }
    assert_eq!(rest.json(&path)["node"]["availMemoryMB"], 8192);
}
