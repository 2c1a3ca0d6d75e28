//! REST under `/ws/v1/cluster`, in the shapes of the stock ResourceManager.
//!
//! A handler takes a [`Rest`], and an [`Element`] if it has a body. It describes its reply once, on
//! a [`Doc`], and that becomes JSON or XML.

mod apps;
mod body;
mod delegation;
mod doc;
mod fault;
pub mod ids;
mod info;
mod labels;
mod metrics;
mod nodes;
mod reply;
mod request;
mod reservations;
mod resources;
mod scheduler;
mod sla;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::Method;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post, put};
use axum::{Extension, Router};
use ryarn_server::Gate;

use self::apps::{attempts, changes, listing, signal, submit};
pub use self::body::Element;
pub use self::doc::{Doc, Root};
pub use self::fault::RestError;
pub use self::reply::{Format, Stream};
pub use self::request::Rest;
use self::scheduler::{activities, logs};
use crate::guards::check_change;
use crate::{Site, Visitor, scheduler_conf};

const BASE: &str = "/ws/v1/cluster";
/// The routes that do the work of the administration protocol. The others do the client protocol's.
const ADMINISTRATION: [&str; 10] = [
    "/add-node-labels",
    "/remove-node-labels",
    "/replace-node-to-labels",
    "/nodes/{node}/replace-labels",
    "/nodes/{node}/resource",
    "/scheduler/logs",
    "/scheduler-conf",
    "/scheduler-conf/format",
    "/scheduler-conf/validate",
    "/scheduler-conf/version",
];

/// What a handler gives.
pub type Reply = Result<Response, RestError>;

/// Every route, by its path below [`BASE`].
fn table() -> Vec<(&'static str, MethodRouter<Site>)> {
    vec![
        ("", get(info::cluster)),
        ("/info", get(info::cluster)),
        ("/metrics", get(metrics::cluster)),
        ("/userinfo", get(info::user)),
        ("/scheduler", get(scheduler::tree)),
        ("/scheduler-overview", get(scheduler::overview)),
        ("/scheduler/activities", get(activities::of_node)),
        ("/scheduler/bulk-activities", get(activities::of_nodes)),
        ("/scheduler/app-activities/{app}", get(activities::of_application)),
        ("/scheduler/logs", post(logs::start).layer(Extension(logs::Logging::default()))),
        ("/queues/{queue}/access", get(scheduler::access)),
        ("/nodes", get(nodes::all)),
        ("/nodes/{node}", get(nodes::one)),
        ("/nodes/{node}/resource", post(nodes::resize)),
        ("/nodes/{node}/get-labels", get(labels::of_node)),
        ("/nodes/{node}/replace-labels", post(labels::replace_on_node)),
        ("/get-node-labels", get(labels::all)),
        ("/get-rm-node-labels", get(labels::partitions)),
        ("/get-node-to-labels", get(labels::by_node)),
        ("/label-mappings", get(labels::by_label)),
        ("/add-node-labels", post(labels::add)),
        ("/remove-node-labels", post(labels::remove)),
        ("/replace-node-to-labels", post(labels::replace)),
        ("/reservation/new-reservation", post(reservations::new)),
        ("/reservation/submit", post(reservations::submit)),
        ("/reservation/update", post(reservations::update)),
        ("/reservation/delete", post(reservations::delete)),
        ("/reservation/list", get(reservations::list)),
        ("/appstatistics", get(listing::statistics)),
        ("/apps", get(listing::all).post(submit::submit)),
        ("/apps/new-application", post(submit::new_application)),
        ("/apps/{app}", get(listing::one)),
        ("/apps/{app}/state", get(changes::state).put(changes::kill)),
        ("/apps/{app}/priority", get(changes::priority).put(changes::set_priority)),
        ("/apps/{app}/queue", get(changes::queue).put(changes::set_queue)),
        ("/apps/{app}/timeouts", get(changes::timeouts)),
        ("/apps/{app}/timeouts/{type}", get(changes::timeout)),
        ("/apps/{app}/timeout", put(changes::set_timeout)),
        ("/apps/{app}/appattempts", get(attempts::all)),
        ("/apps/{app}/appattempts/{attempt}", get(attempts::one)),
        ("/apps/{app}/appattempts/{attempt}/containers", get(attempts::containers)),
        ("/apps/{app}/appattempts/{attempt}/containers/{container}", get(attempts::container)),
        ("/containers/{container}/signal/{command}", post(signal::send)),
        ("/delegation-token", post(delegation::get).delete(delegation::cancel)),
        ("/delegation-token/expiration", post(delegation::renew)),
        ("/scheduler-conf", get(scheduler_conf::get).put(scheduler_conf::update)),
        ("/scheduler-conf/validate", post(scheduler_conf::validate)),
        ("/scheduler-conf/version", get(scheduler_conf::version)),
        ("/scheduler-conf/format", get(scheduler_conf::format)),
    ]
}

/// The path of each route, below `/ws/v1/cluster`.
pub fn paths() -> impl Iterator<Item = &'static str> {
    table().into_iter().chain(sla::table()).map(|(path, _)| path)
}

/// The routes, each with and without a last slash.
pub(crate) fn routes(site: &Site) -> Router<Site> {
    let router =
        table().into_iter().chain(sla::table()).fold(Router::new(), |router, (path, methods)| {
            let gate = if ADMINISTRATION.contains(&path) { Gate::Admin } else { Gate::Client };
            let methods = methods.route_layer(from_fn_with_state((site.clone(), gate), admit));
            let methods = methods.fallback(wrong_method);
            let router = router.route(&format!("{BASE}{path}/"), methods.clone());
            router.route(&format!("{BASE}{path}"), methods)
        });
    router.route_layer(from_fn(fault::in_accepted_format))
}

async fn wrong_method(method: Method) -> RestError {
    RestError::unservable(format!("this path does not take {method}"))
}

/// What every route demands of its caller, whatever its handler adds.
async fn admit(State((site, gate)): State<(Site, Gate)>, request: Request, next: Next) -> Reply {
    let (mut head, body) = request.into_parts();
    let visitor = Visitor::from_request_parts(&mut head, &site).await?;
    if !head.method.is_safe() {
        check_change(&site, &visitor.caller, &head.headers)?;
    }
    visitor.check_service(&site, gate, &head.method).await?;
    Ok(next.run(Request::from_parts(head, body)).await)
}
