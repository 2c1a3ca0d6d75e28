//! The changes that are compared with stock's, and what is read after them.

use ryarn_peers::http::{JSON, XML};
use ryarn_rig::wait_until;
use serde_json::{Value, json};

use super::{BASE, container_of};
use crate::fixture::{Policy, State, Survey};

const IN_XML: [(&str, &str); 2] = [("Content-Type", XML), ("Accept", XML)];

pub fn write(survey: &mut Survey, state: &mut State) {
    refused_bodies(survey, state);
    applications(survey, state);
    signals(survey, state);
    kills(survey, state);
    submissions(survey, state);
    labels(survey, state);
    nodes(survey, state);
    for (method, path) in [("POST", ""), ("DELETE", ""), ("POST", "/expiration")] {
        survey.send(method, &format!("{BASE}/delegation-token{path}"), json!({"renewer": "yarn"}));
    }
    for (user, form) in [("yarn", "time=1"), ("yarn", "time=0"), ("yarn", ""), ("bob", "time=1")] {
        let kind = [("Content-Type", "application/x-www-form-urlencoded")];
        survey.call("POST", &format!("{BASE}/scheduler/logs?user.name={user}"), &kind, form);
    }
}

fn refused_bodies(survey: &mut Survey, state: &State) {
    let path = format!("{BASE}/apps/{}/state", state.running);
    for (kind, body) in [(JSON, "{"), (JSON, ""), (XML, "<appstate"), ("text/plain", "KILLED")] {
        survey.call("PUT", &path, &[("Content-Type", kind), ("Accept", JSON)], body);
    }
    for body in [json!({}), json!({"state": "FAILED"}), json!({"state": "RUNNING"})] {
        survey.send("PUT", &path, body);
    }
}

fn applications(survey: &mut Survey, state: &State) {
    let lifetime = |end| json!({"timeout": {"type": "LIFETIME", "expiryTime": end}});
    let (running, unmanaged, finished) = (&state.running, &state.unmanaged, &state.finished);
    let changes = [
        (running, "priority", "alice", json!({"priority": 5})),
        (running, "priority", "alice", json!({"priority": "50"})),
        (running, "priority", "mallory", json!({"priority": 1})),
        (finished, "priority", "alice", json!({"priority": 2})),
        (unmanaged, "queue", "bob", json!({"queue": "root.eng.web"})),
        (running, "queue", "alice", json!({"queue": "root.absent"})),
        (running, "queue", "mallory", json!({"queue": "root.eng.batch"})),
        (running, "queue", "alice", json!({"queue": "root.eng.web"})),
        (finished, "queue", "alice", json!({"queue": "root.default"})),
        (running, "timeout", "alice", lifetime("2099-01-01T00:00:00.000+0000")),
        (running, "timeout", "alice", lifetime("2001-01-01T00:00:00.000+0000")),
        (running, "timeout", "alice", lifetime("soon")),
        (running, "timeout", "mallory", lifetime("2098-01-01T00:00:00.000+0000")),
    ];
    for (id, what, user, body) in changes {
        survey.send("PUT", &format!("{BASE}/apps/{id}/{what}?user.name={user}"), body);
    }
    for (what, body) in [
        ("priority", "<applicationpriority><priority>4</priority></applicationpriority>"),
        ("queue", "<appqueue><queue>root.default</queue></appqueue>"),
        (
            "timeout",
            "<timeout><type>LIFETIME</type><expiryTime>2097-01-01T00:00:00.000+0000</expiryTime></timeout>",
        ),
    ] {
        survey.call("PUT", &format!("{BASE}/apps/{running}/{what}"), &IN_XML, body);
    }
    survey.send("PUT", &format!("{BASE}/apps/application_1_1/queue"), json!({"queue": "default"}));
}

fn signals(survey: &mut Survey, state: &State) {
    let [live, absent] = [2, 9].map(|number| container_of(&state.running, number));
    for (container, command) in [
        (&*live, "output_thread_dump"),
        (&live, "WAVE"),
        (&absent, "GRACEFUL_SHUTDOWN"),
        ("nonsense", "GRACEFUL_SHUTDOWN"),
    ] {
        survey.call("POST", &format!("{BASE}/containers/{container}/signal/{command}"), &[], "");
    }
}

fn kills(survey: &mut Survey, state: &State) {
    let killed = json!({"state": "KILLED", "diagnostics": "enough"});
    let path = |id, user| format!("{BASE}/apps/{id}/state?user.name={user}");
    // Everyone administers the FIFO Scheduler's queue.
    if survey.policy != Policy::Fifo {
        survey.send("PUT", &path(&state.running, "mallory"), killed.clone());
    }
    survey.send("PUT", &path(&state.finished, "alice"), killed.clone());
    for id in [&state.waiting, &state.running] {
        survey.send("PUT", &format!("{}&first", path(id, "alice")), killed.clone());
        wait_for_state(survey, id, "KILLED");
        // Stock's scheduler hears of it later.
        let report = || survey.peek(&format!("{BASE}/apps/{id}"));
        wait_until("its containers to go", report, |it| it["app"]["allocatedMB"] == -1);
        survey.call(
            "PUT",
            &path(id, "alice"),
            &IN_XML,
            "<appstate><state>KILLED</state></appstate>",
        );
        survey.get(&format!("{BASE}/apps/{id}"));
    }
}

fn submissions(survey: &mut Survey, state: &mut State) {
    let apps = format!("{BASE}/apps?user.name=alice");
    survey.call("POST", &format!("{BASE}/apps/new-application"), &[("Accept", XML)], "");
    let body = submission(&new_id(survey));
    survey.send("POST", &apps, body.clone());
    let launch = state.host.next_launch();
    let context = &launch.context;
    let acl = &context.application_ac_ls[0];
    let (url, file) =
        context.local_resources[0].value.as_ref().map(|it| (&it.resource, it)).unwrap();
    let url = url.as_ref().unwrap();
    let credentials = hadoop_proto::token::Credentials::decode(context.tokens()).unwrap();
    let seen = json!({
        "commands": context.command,
        "variable": launch.env("GREETING"),
        "url": [url.scheme(), url.host(), url.port(), url.file()],
        "file": [file.size(), file.timestamp(), file.r#type() as i64, file.visibility() as i64],
        "service": context.service_data[0].value(),
        "acl": format!("{:?} {}", acl.access_type(), acl.acl()),
        "secret": credentials.secrets[0].1[..],
        "token": credentials.token_of_kind("k").unwrap().password[..],
        "logs": launch.grant.log_aggregation_context.as_ref().map(|it| it.include_pattern()),
    });
    survey.note("the launch of what was submitted", &seen);
    let id = body["application-id"].as_str().unwrap();
    let attempts = format!("{BASE}/apps/{id}/appattempts");
    let attempt =
        || survey.peek(&attempts)["appAttempts"]["appAttempt"][0]["appAttemptState"].clone();
    wait_until("the launch", attempt, |state| state == "LAUNCHED");
    survey.get(&format!("{BASE}/apps/{id}?user.name=carol"));

    let id = new_id(survey);
    let least = format!(
        "<application-submission-context><application-id>{id}</application-id>\
         <unmanaged-AM>true</unmanaged-AM></application-submission-context>"
    );
    survey.call("POST", &apps, &IN_XML, &least);
    wait_for_state(survey, &id, "ACCEPTED");
    survey.get(&format!("{BASE}/apps/{id}/queue"));

    let mut refused = vec![
        ("application-id", json!("nonsense")),
        ("resource", json!({"memory": 1_000_000, "vCores": 1})),
        ("application-tags", json!({"tag": ["é"]})),
    ];
    if survey.policy == Policy::Capacity {
        refused.extend([
            ("queue", json!("batch")),
            ("am-container-node-label-expression", json!("none")),
        ]);
    }
    for (name, value) in refused {
        let mut body =
            json!({"application-id": new_id(survey), "resource": {"memory": 1024, "vCores": 1}});
        body[name] = value;
        survey.send("POST", &format!("{BASE}/apps?user.name=mallory&bad={name}"), body);
    }
}

fn submission(id: &str) -> Value {
    let map = |key: &str, value: Value| json!({"entry": [{"key": key, "value": value}]});
    let file = json!({
        "resource": "hdfs://nn.invalid:8020/a%20b.jar", "type": "FILE", "visibility": "APPLICATION",
        "size": 12, "timestamp": 34,
    });
    json!({
        "application-id": id,
        "application-name": "by REST",
        "application-type": "a type that is far too long",
        "queue": "root.default",
        "priority": 2,
        "max-app-attempts": 1,
        "resource": {"memory": 1000, "vCores": 1},
        "application-tags": {"tag": ["B", "a"]},
        "log-aggregation-context": {"log-include-pattern": "std.*"},
        "am-container-spec": {
            "commands": {"command": ["sleep 1", "true"]},
            "environment": map("GREETING", json!("<hello> & \"bye\"")),
            "local-resources": map("a.jar", file),
            "service-data": map("shuffle", json!("AQID")),
            "application-acls": map("VIEW_APP", json!("carol")),
            "credentials": {"secrets": map("s", json!("BAU")), "tokens": map("t", json!("AWkBcAFrAXM"))},
        },
    })
}

fn labels(survey: &mut Survey, state: &State) {
    let node = format!("/nodes/{}/replace-labels", state.node.id);
    let label = |name| json!({"nodeLabelInfo": {"name": name, "exclusivity": "false"}});
    let assigned = |labels| json!({"nodeToLabels": [{"nodeId": "127.1.0.10:5", "labels": labels}]});
    let changes = [
        ("/add-node-labels".to_owned(), label("new")),
        ("/add-node-labels".into(), label("not a name")),
        ("/add-node-labels?user.name=bob".into(), label("bobs")),
        ("/replace-node-to-labels".into(), assigned(json!(["new"]))),
        ("/replace-node-to-labels".into(), assigned(json!(["new", "ssd"]))),
        ("/nodes/127.1.0.11/replace-labels?labels=new".into(), json!({})),
        (format!("{node}?labels=absent"), json!({})),
        (format!("{node}?labels=new&user.name=bob"), json!({})),
        ("/remove-node-labels?labels=absent".into(), json!({})),
        ("/remove-node-labels?labels=ssd&user.name=bob".into(), json!({})),
        ("/remove-node-labels?labels=ssd".into(), json!({})),
    ];
    for (path, body) in changes {
        survey.send("POST", &format!("{BASE}{path}"), body);
    }
    let label = "<nodeLabelsInfo><nodeLabelInfo><name>xml</name></nodeLabelInfo></nodeLabelsInfo>";
    survey.call("POST", &format!("{BASE}/add-node-labels"), &IN_XML, label);
    survey.get(&format!("{BASE}/get-node-labels"));
    survey.get(&format!("{BASE}/label-mappings"));
}

fn nodes(survey: &mut Survey, state: &State) {
    let size = json!({"resource": {"memory": 4096, "vCores": 3}, "overCommitTimeout": -1});
    let node = format!("{BASE}/nodes/{}", state.labelled.id);
    survey.send("POST", &format!("{BASE}/nodes/127.1.0.99:1/resource"), size.clone());
    survey.send("POST", &format!("{node}/resource"), size);
    let cores = || survey.peek(&node)["node"]["availableResource"]["vCores"].as_i64().unwrap();
    wait_until("the new size", cores, |&cores| {
        cores < 4 - i64::from(survey.policy == Policy::Capacity)
    });
    survey.get(&node);
}

fn new_id(survey: &mut Survey) -> String {
    let new = survey.call("POST", &format!("{BASE}/apps/new-application"), &[], "").json();
    new["application-id"].as_str().unwrap().to_owned()
}

fn wait_for_state(survey: &Survey, id: &str, state: &str) {
    let path = format!("{BASE}/apps/{id}/state");
    wait_until(state, || survey.peek(&path), |seen| seen["state"] == state);
}
