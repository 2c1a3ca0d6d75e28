//! The web UI: pages rendered on the server, with no script. `docs/ui.md` is the manual.
//!
//! A page is a function from a [`Reader`] to a [`View`]. maud escapes all that goes into one.

mod about;
mod application;
mod applications;
mod attempts;
mod history;
mod kill;
mod labels;
mod node;
mod node_map;
mod nodes;
mod overview;
mod parts;
mod plan;
mod queues;
mod reader;

use axum::Router;
use axum::extract::{RawQuery, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::Redirect;
use axum::routing::{MethodRouter, get, post};

use self::history::History;
use self::parts::frame::{self, ICON, STYLE, Section, View};
use self::reader::Reader;
use crate::{Site, WebError};

/// What a standby serves itself.
pub const STANDBY_PATHS: [&str; 3] = [Section::ABOUT.path, STYLE.path, ICON.path];

/// The pages, at the stock ResourceManager's paths. It starts sampling the history.
pub fn routes(site: &Site) -> Router<Site> {
    let history = History::start(site.clone());
    let pages = [
        ("/cluster", page(move |reader| overview::show(reader, history.clone()))),
        ("/cluster/cluster", get(about::show)),
        ("/cluster/apps", page(applications::show)),
        ("/cluster/apps/{states}", page(applications::show)),
        ("/cluster/app/{id}", page(application::show)),
        ("/cluster/failure/{id}", page(application::show_failure)),
        ("/cluster/appattempt/{id}", page(attempts::show_attempt)),
        ("/cluster/container/{id}", page(attempts::show_container)),
        ("/cluster/nodes", page(nodes::show)),
        ("/cluster/nodes/{states}", page(nodes::show)),
        ("/cluster/node/{id}", page(node::show)),
        ("/cluster/nodelabels", page(labels::show)),
        ("/cluster/plan", page(plan::show)),
        ("/cluster/scheduler", page(queues::show)),
    ];
    // The query may say who the visitor is.
    let home = |RawQuery(query)| async move {
        Redirect::to(&query.map_or("/cluster".into(), |query| format!("/cluster?{query}")))
    };
    let mut routes =
        Router::new().route("/", get(home)).route("/cluster/app/{id}/kill", post(kill::submit));
    for (path, page) in pages {
        routes = routes.route(&format!("{path}/"), page.clone()).route(path, page);
    }
    for asset in [STYLE, ICON] {
        let headers = [
            (header::CONTENT_TYPE, asset.media_type),
            (header::CACHE_CONTROL, "max-age=31536000, immutable"),
        ];
        routes = routes.route(asset.path, get((headers, asset.content)));
    }
    routes
}

/// Puts what `show` gives, or its error, in the frame.
fn page<Shown>(show: impl Fn(Reader) -> Shown + Clone + Send + Sync + 'static) -> MethodRouter<Site>
where
    Shown: Future<Output = Result<View, WebError>> + Send,
{
    get(|State(site): State<Site>, mut request: Parts| async move {
        let shown = async { show(Reader::new(&mut request, &site).await?).await }.await;
        frame::respond(&site, &request, shown)
    })
}
