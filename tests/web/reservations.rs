//! Advance reservations over REST. Stock gives the same answers.

use ryarn_peers::http::Http;
use ryarn_peers::pretend::Node;
use ryarn_rig::{Implementation, ResourceManager, Sandbox, Setup, wait_until};
use serde_json::{Value, json};

/// A whole hour, far ahead.
const START_MS: i64 = 4_000_003_200_000;

#[test]
fn a_reservation_is_booked_changed_listed_and_deleted() {
    book_change_list_and_delete(crate::start("rest-reservations", reservable));
}

#[test]
#[ignore = "starts a stock ResourceManager"]
fn stock_answers_alike() {
    let mut setup = Setup::new(&Sandbox::exclusive("rest-reservations"), Implementation::Stock);
    setup.ready_when_listening.push(setup.addresses.web);
    reservable(&mut setup);
    book_change_list_and_delete(ResourceManager::start(setup));
}

fn reservable(setup: &mut Setup) {
    setup.conf.yarn.set("yarn.resourcemanager.reservation-system.enable", true);
    setup.conf.capacity.set("yarn.scheduler.capacity.root.default.reservable", true);
}

fn book_change_list_and_delete(manager: ResourceManager) {
    let rest = Http::rest(manager.addresses().web);
    Node::new(manager.addresses(), 1).register();
    let post = |path: &str, body: &Value| rest.send("POST", &format!("/reservation/{path}"), body);
    let id = post("new-reservation", &json!({})).expect(200).json()["reservation-id"].clone();
    let body = |containers: u32| {
        let request = json!({
            "capability": {"memory": 1024, "vCores": 1},
            "num-containers": containers, "min-concurrency": 1, "duration": 60_000,
        });
        json!({"queue": "root.default", "reservation-id": id, "reservation-definition": {
            "arrival": START_MS, "deadline": START_MS + 60_000, "reservation-name": "<b>",
            "recurrence-expression": "0",
            "reservation-requests": {"reservation-request-interpreter": 1, "reservation-request": [request]},
        }})
    };
    // Stock's plan has no room until it has next followed the queue.
    wait_until("the booking", || post("submit", &body(1)).status, |&status| status == 202);
    post("update", &body(2)).expect(200);
    let refusal = post("update", &body(1000)).expect(400).json();
    assert_eq!(refusal["RemoteException"]["exception"], "BadRequestException");

    let list = "/reservation/list?queue=root.default&include-resource-allocations=true";
    let listed = rest.json(list)["reservations"].clone();
    let definition = &listed["reservation-definition"];
    let requests = &definition["reservation-requests"];
    for (field, expected) in [
        (&listed["reservation-id"], id.as_str().unwrap()),
        (&listed["user"], "dr.who"),
        (&listed["resource-allocations"]["resource"]["memory"], "2048"),
        (&listed["resource-allocations"]["startTime"], &START_MS.to_string()),
        (&definition["deadline"], &(START_MS + 60_000).to_string()),
        (&definition["reservation-name"], "<b>"),
        (&definition["priority"], "0"),
        (&definition["recurrence-expression"], "0"),
        (&requests["reservation-request-interpreter"], "1"),
        (&requests["reservation-request"]["num-containers"], "2"),
        (&requests["reservation-request"]["capability"]["vCores"], "1"),
    ] {
        assert_eq!(field, expected, "in {listed}");
    }
    post("delete", &json!({"reservation-id": id})).expect(200);
    assert_eq!(rest.json(list).get("reservations"), None);
    post("delete", &json!({"reservation-id": id})).expect(400);
}
