//! What is around every page: the headers, the navigation and the assets.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use hadoop_proto::ipc::server::Caller;
use maud::{DOCTYPE, Markup, html};
use ryarn_server::wall_ms;

use super::address::Address;
use super::text;
use crate::pages::plan;
use crate::{Site, WebError};

pub const STYLE: Asset = Asset {
    path: "/static/ryarn.css",
    media_type: "text/css; charset=utf-8",
    content: include_str!("../assets/style.css"),
};
pub const ICON: Asset = Asset {
    path: "/static/ryarn.svg",
    media_type: "image/svg+xml",
    content: include_str!("../assets/icon.svg"),
};
/// Part of the assets' addresses, so that browsers can keep them until they change.
static ASSETS_VERSION: LazyLock<u32> = LazyLock::new(|| {
    BuildHasherDefault::<DefaultHasher>::default().hash_one([STYLE.content, ICON.content]) as u32
});

const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'";
/// With this parameter a page reloads itself.
const LIVE: &str = "live";
const RELOAD_SECONDS: u32 = 5;

pub struct Asset {
    pub path: &'static str,
    pub media_type: &'static str,
    pub content: &'static str,
}

/// A page without its frame.
pub struct View {
    pub section: Section,
    pub title: String,
    pub body: Markup,
}

/// An entry of the navigation.
#[derive(Clone, Copy, PartialEq)]
pub struct Section {
    name: &'static str,
    pub path: &'static str,
}

impl Section {
    pub const OVERVIEW: Self = Self { name: "Overview", path: "/cluster" };
    pub const APPLICATIONS: Self = Self { name: "Applications", path: "/cluster/apps" };
    pub const QUEUES: Self = Self { name: "Queues", path: "/cluster/scheduler" };
    pub const NODES: Self = Self { name: "Nodes", path: "/cluster/nodes" };
    pub const LABELS: Self = Self { name: "Labels", path: "/cluster/nodelabels" };
    pub const PLAN: Self = Self { name: "Plan", path: "/cluster/plan" };
    pub const ABOUT: Self = Self { name: "About", path: "/cluster/cluster" };
    const ALL: [Self; 7] = [
        Self::OVERVIEW,
        Self::APPLICATIONS,
        Self::QUEUES,
        Self::NODES,
        Self::LABELS,
        Self::PLAN,
        Self::ABOUT,
    ];

    /// Its own page.
    pub fn view(self, body: Markup) -> View {
        View { section: self, title: self.name.to_owned(), body }
    }
}

/// The reply to `request`: a page, or its error, in the frame.
pub fn respond(site: &Site, request: &Parts, shown: Result<View, WebError>) -> Response {
    let frame = |current, title: &str, body: &Markup| frame(site, request, current, title, body);
    let (status, page) = match shown {
        Ok(view) => (StatusCode::OK, frame(Some(view.section), &view.title, &view.body)),
        Err(error) => {
            let title = error.status().canonical_reason().unwrap_or_default();
            let body = html! {
                h1 { (title) }
                p.card.notice.bad role="alert" { (text::clipped(&error.to_string(), 2000)) }
            };
            (error.status(), frame(None, title, &body))
        }
    };
    (status, [(header::CONTENT_SECURITY_POLICY, POLICY)], Html(page.into_string())).into_response()
}

fn frame(
    site: &Site,
    request: &Parts,
    current: Option<Section>,
    title: &str,
    body: &Markup,
) -> Markup {
    let (here, visitor) = (Address::of(&request.uri), request.extensions.get::<Caller>());
    let is_offered =
        |section: &Section| *section != Section::PLAN || plan::is_enabled(&site.settings);
    let is_live = here.get(LIVE).is_some();
    let versioned = |asset: Asset| format!("{}?{:x}", asset.path, *ASSETS_VERSION);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if is_live { meta http-equiv="refresh" content=(RELOAD_SECONDS); }
                title { (text::clipped(title, 80)) " · ryarn" }
                link rel="stylesheet" href=(versioned(STYLE));
                link rel="icon" href=(versioned(ICON));
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top { div {
                    a.brand href=(Section::OVERVIEW.path) { img src=(versioned(ICON)) alt="" width="22" height="22"; "ryarn" }
                    nav aria-label="Sections" {
                        @for section in Section::ALL.into_iter().filter(is_offered) {
                            a href=(section.path) aria-current=[(current == Some(section)).then_some("page")] { (section.name) }
                        }
                    }
                    @if is_live {
                        a.live.on href=(here.without(LIVE)) title="Stop reloading" { "Live" }
                    } @else if current.is_some() {
                        a.live href=(here.with(LIVE, 1)) title={ "Reload every " (RELOAD_SECONDS) " seconds" } { "Go live" }
                    }
                } }
                main #main tabindex="-1" { (body) }
                footer {
                    "As of " (text::date(wall_ms()))
                    @if let Some(visitor) = visitor { ", for " bdi { (visitor.user) } }
                }
            }
        }
    }
}
