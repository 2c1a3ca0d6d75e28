//! The reads that are compared with stock's.

use ryarn_peers::http::{JSON, XML};

use crate::fixture::{State, Survey};

use super::{BASE, attempt_of, container_of};

const ANY_TIME: &str = "
    /info
    /userinfo
    /userinfo?user.name=bob
    /scheduler
    /scheduler-overview
    /nodes
    /nodes/?states=running,Unhealthy
    /nodes?states=LOST
    /nodes?states=NEW
    /nodes?states=ill
    /nodes/127.1.0.99:1
    /nodes/portless
    /get-node-labels
    /get-rm-node-labels
    /get-node-to-labels
    /label-mappings
    /label-mappings?labels=ssd&labels=none
    /label-mappings?labels=none
    /nodes/127.1.0.9:1/get-labels
    /nodes/127.1.0.99/get-labels
    /apps
    /apps?user.name=mallory
    /apps?states=finished,KILLED&state=failed
    /apps?states=NEW
    /apps?finalStatus=SUCCEEDED
    /apps?user=bob
    /apps?queue=root.eng.web
    /apps?queue=batch
    /apps?queue=absent
    /apps?applicationTypes=spark,tez&deSelects=resourceRequests,timeouts&deSelects=resourceInfo
    /apps?applicationTags=NIGHTLY&deSelects=appNodeLabelExpression,amNodeLabelExpression
    /apps?name=killed&limit=1
    /apps?name=
    /apps?finishedTimeBegin=1&finishedTimeEnd=9999999999999
    /apps?startedTimeEnd=1
    /apps?startedTimeBegin=2&startedTimeEnd=1
    /apps?finishedTimeBegin=-1
    /apps?limit=0
    /apps?limit=few
    /apps?states=asleep
    /apps?finalStatus=succeeded
    /apps?deSelects=name
    /apps/application_1_1
    /apps/application_1_1/appattempts
    /apps/application_1_1/state
    /apps/nonsense
    /appstatistics
    /appstatistics?states=running,finished&applicationTypes=Spark
    /appstatistics?applicationTypes=spark,yarn
    /appstatistics?states=asleep
    /queues/default/access?user=mallory
    /queues/root.eng.web/access?user=mallory
    /queues/root.eng.web/access?user=carol&queue-acl-type=ADMINISTER_QUEUE
    /queues/root.eng.web/access?user=alice&user.name=mallory
    /queues/absent/access?user=alice
    /queues/default/access?user=alice&queue-acl-type=ANY
    /queues/default/access
    /scheduler/activities?nodeId=absent
    /scheduler/activities?groupBy=colour
    /scheduler/bulk-activities?groupBy=colour
    /scheduler/app-activities/nonsense";

pub fn read(survey: &mut Survey, state: &State) {
    let mut get = |path: &str| survey.get(&format!("{BASE}{path}"));
    ANY_TIME.split_whitespace().for_each(&mut get);
    for node in [&state.node, &state.labelled] {
        get(&format!("/nodes/{}", node.id));
        get(&format!("/nodes/{}/get-labels", node.id));
    }
    for id in [&state.running, &state.unmanaged, &state.finished, &state.killed, &state.waiting] {
        let attempt = format!("/appattempts/{}", attempt_of(id, 1));
        let containers = format!("{attempt}/containers");
        for below in [
            "",
            "/state",
            "/priority",
            "/queue",
            "/timeouts",
            "/appattempts",
            &attempt,
            &containers,
        ] {
            get(&format!("/apps/{id}{below}"));
        }
    }
    let (id, other) = (&state.running, &state.unmanaged);
    let attempt = format!("/appattempts/{}", attempt_of(id, 1));
    for below in [
        "/timeouts/lifetime".into(),
        "/timeouts/other".into(),
        "?user.name=mallory".into(),
        "/appattempts?user.name=mallory".into(),
        format!("{attempt}?user.name=mallory"),
        "/appattempts/nonsense".into(),
        format!("/appattempts/{}", attempt_of(id, 2)),
        format!("/appattempts/{}", attempt_of(other, 1)),
        format!("{attempt}/containers/{}", container_of(id, 2)),
        format!("{attempt}/containers/{}", container_of(id, 9)),
        format!("{attempt}/containers/{}", container_of(other, 1)),
        format!("{attempt}/containers/nonsense"),
    ] {
        get(&format!("/apps/{id}{below}"));
    }
    // The wording of diagnostics is our own, but not that of an AM's.
    let finished = survey.peek(&format!("{BASE}/apps/{}", state.finished));
    survey.note("an AM's last words", &finished["app"]["diagnostics"]);
    let info = format!("{BASE}/userinfo");
    for accept in ["*/*", "text/html,application/xml;q=0.9,*/*;q=0.8"] {
        survey.call("GET", &info, &[("Accept", accept)], "");
    }
    survey.call("DELETE", &info, &[("Accept", JSON)], "");
    survey.call("DELETE", &info, &[("Accept", XML)], "");
}
