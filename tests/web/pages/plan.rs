//! A cluster with agreements in each state, and advance reservations.

use std::time::{SystemTime, UNIX_EPOCH};

use hadoop_proto::yarn::ApplicationSubmissionContextProto;
use ryarn_peers::http::Http;
use ryarn_rig::{ResourceManager, Setup, wait_until};
use serde_json::{Value, json};

use super::scene::{MARKUP, connect, named, register_many, stand_still};

const MINUTE_MS: u64 = 60_000;

pub fn promising_cluster() -> (ResourceManager, Value) {
    let manager = crate::start("pages-plan", configure);
    let addresses = manager.addresses();
    let http = Http::new(addresses.web);
    register_many(addresses, 0..5);
    let submit = |name, kind, deadline| {
        let user = connect(addresses, name);
        let tags = [
            format!("sla.kind={kind}"),
            format!("sla.deadline={deadline}"),
            "sla.budget=50".into(),
        ];
        let context = ApplicationSubmissionContextProto {
            application_tags: tags.into(),
            ..named(&user, kind, "default")
        };
        (user.submit(&context).unwrap(), user)
    };
    let await_words = |id, words: &str| {
        wait_until(
            words,
            || http.get(&format!("/cluster/app/{id}")).body,
            |page| page.contains(words),
        );
    };

    let (ended, user) = submit("<i id=injected>", "blink", "2h");
    await_words(ended, "it runs longer than was booked");
    user.kill(ended);
    let running = submit("alice", "etl", "1h").0;
    let waiting = ["bob", "alice", "bob"].map(|user| submit(user, "etl", "3h").0);
    let rented = submit("carol", "render", "2h").0;
    let rejected = submit("bob", "etl", "1m").0;
    let risky = submit("dave", "train", "4h").0;
    await_words(running, "badge busy");
    await_words(risky, "a node that was ordered for it is late");
    reserve(&Http::rest(addresses.web), MARKUP, 10, 0);
    reserve(&Http::rest(addresses.web), "half-hourly", 25, 30);
    let [running, waiting, rented, rejected, risky] =
        [running, waiting[2], rented, rejected, risky].map(|id| id.to_string());
    let scene = json!({
        "url": http.base, "running": running, "waiting": waiting, "rented": rented,
        "rejected": rejected, "risky": risky,
    });
    (manager, scene)
}

fn configure(setup: &mut Setup) {
    stand_still(setup, std::iter::empty());
    setup.conf.yarn.set("yarn.resourcemanager.reservation-system.enable", true);
    setup.conf.capacity.set("yarn.scheduler.capacity.root.default.reservable", true);
    setup.conf.yarn.set("ryarn.scheduler.promise-grace-ms", 3000);
    let script =
        r#"[[ $3 == cloud ]] && echo 127.3.0.1:8041 || { echo "<no quota>" >&2; exit 1; }"#;
    let provisioner = setup.sandbox.script("provision", script);
    for (key, value) in [
        ("enabled", "true"),
        ("planner", "greedy"),
        ("learning-runs", "0"),
        ("provision.command", provisioner.to_str().unwrap()),
        ("node-types", "own,cloud,gpu"),
        ("node-type.gpu.price-per-hour", "20"),
        ("node-type.gpu.max-rented", "1"),
        ("node-type.own.price-per-hour", "3.60"),
        ("node-type.cloud.price-per-hour", "9"),
        ("node-type.cloud.max-rented", "2"),
        ("node-type.cloud.boot-time", "10m"),
        ("job-kinds", "etl,render,train,blink"),
        ("job-kind.train.run-time", "45m"),
        ("job-kind.train.node-types", "gpu"),
        ("job-kind.etl.nodes", "3"),
        ("job-kind.etl.run-time", "20m"),
        ("job-kind.etl.node-types", "own"),
        ("job-kind.render.run-time", "30m"),
        ("job-kind.render.node-types", "cloud"),
        ("job-kind.blink.run-time", "1s"),
        ("job-kind.blink.node-types", "own"),
    ] {
        setup.conf.yarn.set(&format!("ryarn.sla.{key}"), value);
    }
}

/// Books 4 GB for ten minutes. A period of 0 is once.
fn reserve(rest: &Http, name: &str, minutes_ahead: u64, period_minutes: u64) {
    let now_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let start_ms = now_ms + minutes_ahead * MINUTE_MS;
    let new = rest.send("POST", "/reservation/new-reservation", &json!({})).expect(200).json();
    let request = json!({
        "capability": {"memory": 2048, "vCores": 1},
        "num-containers": 2, "min-concurrency": 2, "duration": 10 * MINUTE_MS,
    });
    let body = json!({"queue": "root.default", "reservation-id": new["reservation-id"], "reservation-definition": {
        "arrival": start_ms, "deadline": start_ms + 15 * MINUTE_MS, "reservation-name": name,
        "recurrence-expression": (period_minutes * MINUTE_MS).to_string(),
        "reservation-requests": {"reservation-request-interpreter": 1, "reservation-request": [request]},
    }});
    rest.send("POST", "/reservation/submit", &body).expect(202);
}
