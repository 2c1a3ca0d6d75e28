//! REST under `/ws/v1/cluster`, in the shapes of the stock ResourceManager.
//!
//! A handler takes a [`Rest`], and an [`Element`] if it has a body. It describes its reply once, on
//! a [`Doc`], and that becomes JSON or XML.

mod body;
mod doc;
mod fault;
pub mod ids;
mod info;
mod reply;
mod request;

use axum::Router;
use axum::http::Method;
use axum::middleware::from_fn;
use axum::response::Response;
use axum::routing::{MethodRouter, get};

pub use self::body::Element;
pub use self::doc::{Doc, Root, Shown, Value};
pub use self::fault::RestError;
pub use self::reply::{Format, Stream};
pub use self::request::Rest;
use crate::Site;

const BASE: &str = "/ws/v1/cluster";

/// What a handler gives.
pub type Reply = Result<Response, RestError>;

/// Every route, by its path below [`BASE`].
fn table() -> Vec<(&'static str, MethodRouter<Site>)> {
    vec![("", get(info::cluster)), ("/info", get(info::cluster)), ("/userinfo", get(info::user))]
}

/// The routes, each with and without a last slash.
pub(crate) fn routes() -> Router<Site> {
    let router = table().into_iter().fold(Router::new(), |router, (path, methods)| {
        let methods = methods.fallback(wrong_method);
        let router = router.route(&format!("{BASE}{path}/"), methods.clone());
        router.route(&format!("{BASE}{path}"), methods)
    });
    router.route_layer(from_fn(fault::in_accepted_format))
}

async fn wrong_method(method: Method) -> RestError {
    RestError::unservable(format!("this path does not take {method}"))
}
