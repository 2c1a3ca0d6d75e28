//! The activities routes and the scheduler's log, which say why applications wait.

use hadoop_proto::yarn::{AllocateRequestProto, ResourceRequestProto};
use ryarn_peers::http::Http;
use ryarn_peers::pretend::{Master, Node, User, ask};
use ryarn_rig::wait_until;
use serde_json::json;

use crate::start;

#[test]
fn activities_and_the_log_give_the_reasons_for_waiting() {
    let ryarn = start("activities", |_| ());
    let (addresses, rest) = (ryarn.addresses(), Http::rest(ryarn.addresses().web));
    assert_eq!(
        rest.json("/scheduler/activities")["activities"]["diagnostic"],
        "there is no running node"
    );
    rest.get("/scheduler/bulk-activities").expect(400);
    let mut nodes = [1, 2].map(|number| Node::new(addresses, number));
    nodes.iter_mut().for_each(|node| drop(node.register()));
    let mut master = Master::registered(addresses, &User::connect(addresses));
    let id = master.application.to_string();
    let of_application = |query| {
        rest.json(&format!("/scheduler/app-activities/{id}{query}"))["appActivities"].clone()
    };
    assert_eq!(of_application("")["diagnostic"], "the application waits for nothing");

    for node in &mut nodes {
        master.obtain(node, ask(8192, 1));
    }
    let more = ResourceRequestProto { allocation_request_id: Some(7), ..ask(2048, 1) };
    master.allocate(AllocateRequestProto { ask: vec![more], ..Default::default() }).unwrap();
    let allocation = &of_application("?groupBy=diagnostic&actions=refresh,get")["allocations"][0];
    let request = &allocation["children"][0];
    let reason = request["diagnostic"].as_str().unwrap();
    assert!(reason.contains("the cluster is full"), "{allocation}");
    assert_eq!(rest.json(&format!("/apps/{id}"))["app"]["diagnostics"], reason);
    assert_eq!([&allocation["queueName"], &request["allocationState"]], ["default", "REJECTED"]);
    assert_eq!([&request["requestPriority"], &request["allocationRequestId"]], [5, 7]);
    assert!(of_application("?requestPriorities=4,6")["allocations"][0].get("children").is_none());
    assert_eq!(of_application("?limit=0")["diagnostic"], "limit must be greater than 0");

    let of_node = &rest.json("/scheduler/activities?nodeId=127.1.0.2")["activities"];
    assert_eq!(of_node["nodeId"], nodes[1].id.to_string());
    let request = json!({
        "name": "request_5_7", "requestPriority": 5, "allocationRequestId": 7,
        "allocationState": "REJECTED", "diagnostic": reason,
    });
    let application =
        json!({"name": id, "appPriority": 0, "allocationState": "REJECTED", "children": [request]});
    let leaf =
        json!({"name": "root.default", "allocationState": "SKIPPED", "children": [application]});
    let root = json!({"name": "root", "allocationState": "SKIPPED", "children": [leaf]});
    assert_eq!(
        of_node["allocations"],
        json!([{"partition": "", "finalAllocationState": "SKIPPED", "root": root}])
    );
    let bulk = &rest.json("/scheduler/bulk-activities")["bulkActivities"]["activities"];
    assert_eq!(bulk.as_array().unwrap().len(), 2);
    assert_eq!(bulk[1]["allocations"], of_node["allocations"]);

    let form = [("Content-Type", "application/x-www-form-urlencoded")];
    rest.call("POST", "/scheduler/logs", &form, "time=60").expect(200);
    wait_until("the reason in the log", || ryarn.log(), |log| log.contains(reason));
}
