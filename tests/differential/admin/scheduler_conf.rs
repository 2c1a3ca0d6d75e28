//! `yarn schedulerconf`, and the routes that it does not call.

use ryarn_peers::http::Http;
use ryarn_rig::Conf;
use serde_json::json;

use super::Run;

pub fn configure(conf: &mut Conf) {
    conf.yarn
        .set("yarn.scheduler.configuration.store.class", "memory")
        .set("yarn.admin.acl", "alice");
}

pub fn play(run: &mut Run) {
    let http = Http::rest(run.addresses.web);
    run.yarn("alice", "rmadmin -refreshQueues");
    for (user, change) in [
        ("bob", "-update root.default:maximum-applications=5"),
        ("alice", "-add root.b:capacity=40"),
        ("alice", "-add root.b:capacity=40,max-parallel-apps=3 -update root.default:capacity=60"),
        ("alice", "-add root.b:capacity=0"),
        ("alice", "-global yarn.scheduler.capacity.maximum-applications=50"),
        ("alice", "-remove root.b -update root.default:capacity=100"),
        ("alice", "-update root.b:state=STOPPED,max-parallel-apps="),
        ("alice", "-remove root.b -update root.default:capacity=100"),
        ("alice", "-format"),
    ] {
        run.yarn(user, &format!("schedulerconf {change}"));
        run.yarn_sorted("alice", "schedulerconf -getconf");
        let queue = run.queue("root.b");
        run.note("b", queue.map(|queue| (queue.capacity, queue.state, queue.max_parallel_apps)));
        run.note("version", http.json("/scheduler-conf/version"));
    }
    for capacity in [100, 70] {
        let params = json!({"entry": {"key": "capacity", "value": capacity.to_string()}});
        let change = json!({"update-queue": {"queue-name": "root.default", "params": params}});
        let answer = http.send("POST", "/scheduler-conf/validate?user.name=alice", &change);
        let keys =
            (answer.status == 200).then(|| answer.json()["property"].as_array().unwrap().len());
        run.note("validate", (answer.status, keys));
    }
}
