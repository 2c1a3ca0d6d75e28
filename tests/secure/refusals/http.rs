//! The table of HTTP routes.

use hadoop_proto::token::url_text;
use ryarn_peers::http::{Answer, JSON};
use ryarn_peers::pretend::first_attempt;
use serde_json::{Value, json};

use super::{ARRIVAL_MS, Trial};

const REST: &str = "/ws/v1/cluster";
const TOKEN: &str = "X-Hadoop-Delegation-Token";
const OLDER_TOKEN: &str = "Hadoop-YARN-Auth-Delegation-Token";
/// In place of stock's status: it has no such route, or would let mallory change something.
const NOT_ON_STOCK: u16 = 0;

/// The method, the path, and the status for mallory from ryarn and from stock. `~` is [`REST`].
#[rustfmt::skip]
const ROUTES: &[(&str, &str, u16, u16)] = &[
    ("GET", "~", 200, 200),
    ("GET", "~/info", 200, 200),
    ("GET", "~/metrics", 200, 200),
    ("GET", "~/userinfo", 200, 200),
    ("GET", "~/scheduler", 200, 200),
    ("GET", "~/scheduler-overview", 200, 200),
    ("GET", "~/scheduler/activities", 200, 200),
    // Stock would wait for heartbeats.
    ("GET", "~/scheduler/bulk-activities", 200, NOT_ON_STOCK),
    ("GET", "~/scheduler/app-activities/{app}", 200, 200),
    ("POST", "~/scheduler/logs", 403, 403),
    ("GET", "~/queues/{queue}/access", 403, 403),
    ("GET", "~/nodes", 200, 200),
    ("GET", "~/nodes/{node}", 200, 200),
    ("POST", "~/nodes/{node}/resource", 403, NOT_ON_STOCK),
    ("GET", "~/nodes/{node}/get-labels", 200, 200),
    ("POST", "~/nodes/{node}/replace-labels", 401, 401),
    ("GET", "~/get-node-labels", 200, 200),
    ("GET", "~/get-rm-node-labels", 200, 200),
    ("GET", "~/get-node-to-labels", 200, 200),
    ("GET", "~/label-mappings", 200, 200),
    ("POST", "~/add-node-labels", 401, 401),
    ("POST", "~/remove-node-labels", 401, 401),
    ("POST", "~/replace-node-to-labels", 401, 401),
    ("POST", "~/reservation/new-reservation", 200, 200),
    ("POST", "~/reservation/submit", 403, NOT_ON_STOCK),
    ("POST", "~/reservation/update", 403, NOT_ON_STOCK),
    ("POST", "~/reservation/delete", 403, NOT_ON_STOCK),
    ("GET", "~/reservation/list", 403, NOT_ON_STOCK),
    ("GET", "~/appstatistics", 200, 200),
    ("GET", "~/apps", 200, 200),
    ("POST", "~/apps", 400, 400),
    ("POST", "~/apps/new-application", 200, 200),
    ("GET", "~/apps/{app}", 200, 200),
    ("GET", "~/apps/{app}/state", 200, 200),
    ("PUT", "~/apps/{app}/state", 403, 403),
    ("GET", "~/apps/{app}/priority", 200, 200),
    ("PUT", "~/apps/{app}/priority", 403, 403),
    ("GET", "~/apps/{app}/queue", 200, 200),
    ("PUT", "~/apps/{app}/queue", 403, 403),
    ("GET", "~/apps/{app}/timeouts", 200, 200),
    ("GET", "~/apps/{app}/timeouts/{type}", 200, 200),
    ("PUT", "~/apps/{app}/timeout", 403, 403),
    ("GET", "~/apps/{app}/appattempts", 200, 200),
    ("GET", "~/apps/{app}/appattempts/{attempt}", 403, 503),
    ("GET", "~/apps/{app}/appattempts/{attempt}/containers", 403, 503),
    ("GET", "~/apps/{app}/appattempts/{attempt}/containers/{container}", 403, 503),
    ("POST", "~/containers/{container}/signal/{command}", 403, NOT_ON_STOCK),
    ("POST", "~/delegation-token", 200, 200),
    ("POST", "~/delegation-token/expiration", 403, 403),
    ("DELETE", "~/delegation-token", 403, 403),
    ("GET", "~/scheduler-conf", 403, 403),
    ("PUT", "~/scheduler-conf", 403, 403),
    ("POST", "~/scheduler-conf/validate", 403, 403),
    ("GET", "~/scheduler-conf/version", 403, 403),
    ("GET", "~/scheduler-conf/format", 403, 403),
    // Agreements are off here; their own tests have their ACL.
    ("GET", "~/sla/quote", 404, NOT_ON_STOCK),
    ("GET", "~/sla/agreements", 404, NOT_ON_STOCK),
    ("GET", "~/sla/agreements/{id}", 404, NOT_ON_STOCK),
    ("GET", "~/sla/plan", 404, NOT_ON_STOCK),
    ("GET", "~/sla/costs", 404, NOT_ON_STOCK),

    ("GET", "/cluster", 200, 200),
    ("GET", "/cluster/cluster", 200, 200),
    ("GET", "/cluster/apps", 200, 200),
    ("GET", "/cluster/app/{app}", 200, 200),
    ("GET", "/cluster/failure/{app}", 200, 200),
    ("GET", "/cluster/appattempt/{attempt}", 403, 200),
    ("GET", "/cluster/container/{container}", 403, 200),
    ("GET", "/cluster/nodes", 200, 200),
    ("GET", "/cluster/node/{node}", 200, NOT_ON_STOCK),
    ("GET", "/cluster/nodelabels", 200, 200),
    ("GET", "/cluster/plan", 200, NOT_ON_STOCK),
    ("GET", "/cluster/scheduler", 200, 200),
    ("POST", "/cluster/app/{app}/kill", 403, NOT_ON_STOCK),

    ("GET", "/proxy/{app}/", 302, 302),
    ("PUT", "/proxy/{app}/", 302, 302),
    ("GET", "/logLevel?log=root&level=OFF", 403, 403),
    ("GET", "/conf", 200, 200),
    ("GET", "/jmx", 200, 200),
    ("GET", "/metrics", 200, NOT_ON_STOCK),
    ("GET", "/prom", 200, NOT_ON_STOCK),
    ("GET", "/isActive", 200, 200),
];

/// Tries each route with each kind of caller.
pub fn refuse(trial: &mut Trial) {
    let [mallory, eve, admin] = ["mallory", "eve", "admin"].map(|user| trial.scene.cookie(user));
    let (forged, used) = (mallory.replace("mallory", "admin"), trial.scene.ticket("admin"));
    trial.scene.http().call("GET", "/isActive", &[("Authorization", &used)], "").expect(200);
    let (is_stock, container) =
        (trial.scene.is_stock(), trial.scene.container.id.unwrap().to_string());
    for &(method, route, stranger, on_stock) in ROUTES {
        let [expired, cancelled, other] =
            [&trial.expired, &trial.cancelled(), &trial.other].map(url_text);
        let own_site = trial.scene.http().base;
        let mut callers = vec![
            ("no credentials", vec![], 401),
            ("a forged cookie", vec![("Cookie", &*forged)], 401),
            ("a ticket that has been used", vec![("Authorization", &*used)], 403),
            ("an expired token", vec![(TOKEN, &*expired)], 403),
            ("a cancelled token", vec![(OLDER_TOKEN, &*cancelled)], 403),
            ("an attempt's token", vec![(TOKEN, &*other)], 403),
        ];
        let stranger = if is_stock { on_stock } else { stranger };
        if stranger != NOT_ON_STOCK {
            callers.push((
                "no right",
                vec![("Cookie", &*mallory), ("Origin", &*own_site)],
                stranger,
            ));
        }
        // Stock has neither of these guards.
        let is_of_cluster = route.starts_with('~') || route.starts_with("/cluster");
        if !is_stock && is_of_cluster && route != "/cluster/cluster" {
            callers.push(("a blocked user", vec![("Cookie", &*eve), ("Origin", &*own_site)], 403));
        }
        let changes =
            method != "GET" || route.ends_with("/format") || route.starts_with("/logLevel");
        if !is_stock && changes && !route.starts_with("/proxy") {
            let browser = [("Cookie", &*admin), ("User-Agent", "Mozilla/5.0")];
            callers.push(("a browser that names no site", browser.into(), 403));
            for sign in [("Origin", "http://localhost:1"), ("Sec-Fetch-Site", "cross-site")] {
                callers.push(("another site's page", [&browser[..], &[sign]].concat(), 403));
            }
        }
        for (caller, headers, expected) in callers {
            let answer = send(trial, method, route, &headers);
            let case = format!("{method} {route} with {caller}");
            // The scheduler's health names its last allocation, whosever it is.
            let may_name = route.contains("{container}") || route == "~/scheduler";
            if !is_stock && !may_name && answer.body.contains(&container) {
                trial.faults.push(format!("{case} names a container"));
            }
            trial.expect(case, answer.status, expected);
        }
    }
    if !is_stock {
        check_that_all_are_listed(trial, &mallory);
    }
}

/// A method that has no row must be one that its path does not take.
fn check_that_all_are_listed(trial: &mut Trial, cookie: &str) {
    for route in ryarn_web::rest_paths().map(|path| format!("~{path}")) {
        for method in ["GET", "PUT", "POST", "DELETE"] {
            if !ROUTES.iter().any(|row| (row.0, row.1) == (method, &route))
                && !send(trial, method, &route, &[("Cookie", cookie)])
                    .body
                    .contains("does not take")
            {
                trial.faults.push(format!("{method} {route} needs a row"));
            }
        }
    }
}

/// A request that would be carried out for someone who has the right. It claims to be admin's.
fn send(trial: &Trial, method: &str, route: &str, headers: &[(&str, &str)]) -> Answer {
    let scene = &trial.scene;
    let application = scene.master.application;
    let path = (route.replace('~', REST).replace("{app}", &application.to_string()))
        .replace("{id}", &application.to_string())
        .replace("{attempt}", &first_attempt(application).to_string())
        .replace("{container}", &scene.container.id.unwrap().to_string())
        .replace("{node}", &scene.node.id.to_string())
        .replace("{queue}", "default")
        .replace("{type}", "LIFETIME")
        .replace("{command}", "FORCEFUL_SHUTDOWN");
    let query = match route {
        "~/reservation/list" => "&queue=root.booked",
        "~/queues/{queue}/access" => "&user=alice",
        "~/remove-node-labels" | "~/nodes/{node}/replace-labels" => "&labels=old",
        _ => "",
    };
    let joint = if path.contains('?') { '&' } else { '?' };
    let path = format!("{path}{joint}user.name=admin{query}");
    let (kind, body) = match route {
        "~/scheduler/logs" => ("application/x-www-form-urlencoded", "time=1".into()),
        _ => (JSON, body(trial, route).to_string()),
    };
    let token = route.starts_with("~/delegation-token").then(|| scene.token());
    let text = token.as_ref().map(url_text).unwrap_or_default();
    let more = [("Content-Type", kind), ("Hadoop-YARN-RM-Delegation-Token", &*text)];
    let answer = scene.http().call(method, &path, &[headers, &more].concat(), &body);
    token.inspect(|token| scene.cancel(token).expect("the token is left as it was"));
    answer
}

fn body(trial: &Trial, route: &str) -> Value {
    let ids = trial.reservation;
    let reservation = |number: i64| format!("reservation_{}_{number:04}", ids.cluster_timestamp());
    let request = json!({
        "capability": {"memory": 1024, "vCores": 1},
        "num-containers": 1, "min-concurrency": 1, "duration": 60_000,
    });
    let definition = json!({
        "arrival": ARRIVAL_MS + 60_000, "deadline": ARRIVAL_MS + 120_000, "reservation-name": "day",
        "reservation-requests": {"reservation-request-interpreter": 1, "reservation-request": [request]},
    });
    match route.rsplit('/').next().unwrap() {
        "resource" => json!({"resource": {"memory": 4096, "vCores": 2}, "overCommitTimeout": -1}),
        "add-node-labels" => json!({"nodeLabelInfo": [{"name": "new"}]}),
        "replace-node-to-labels" => {
            json!({"nodeToLabels": [{"nodeId": trial.scene.node.id.to_string(), "labels": ["old"]}]})
        }
        "submit" => json!({
            "queue": "root.booked", "reservation-id": reservation(999), "reservation-definition": definition,
        }),
        "update" => {
            json!({"reservation-id": reservation(ids.id()), "reservation-definition": definition})
        }
        "delete" => json!({"reservation-id": reservation(ids.id())}),
        "apps" => json!({
            "application-id": trial.free_id.to_string(), "queue": "default", "unmanaged-AM": true,
            "resource": {"memory": 1024, "vCores": 1}, "am-container-spec": {"commands": {"command": "true"}},
        }),
        "state" => json!({"state": "KILLED"}),
        "priority" => json!({"priority": 5}),
        "queue" => json!({"queue": "other"}),
        "timeout" => {
            json!({"timeout": {"type": "LIFETIME", "expiryTime": "2090-01-01T00:00:00.000+0000"}})
        }
        "delegation-token" => json!({"renewer": "alice"}),
        _ => json!({"remove-queue": ["root.other"]}),
    }
}
