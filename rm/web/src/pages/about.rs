//! What this ResourceManager is. A standby shows this page too.

use axum::extract::State;
use axum::http::request::Parts;
use axum::response::Response;
use maud::{Markup, html};
use ryarn_conf::{Settings, StoreSettings};

use super::parts::frame::{self, Section};
use super::parts::text;
use super::parts::widgets::{Tone, badge, fact};
use super::queues::policy_name;
use crate::Site;

const FOR_PROGRAMS: [(&str, &str); 4] = [
    ("REST API", "/ws/v1/cluster"),
    ("Prometheus", "/metrics"),
    ("JMX beans", "/jmx"),
    ("Configuration", "/conf"),
];

pub async fn show(State(site): State<Site>, request: Parts) -> Response {
    let settings = &site.settings;
    let since_ms = site.serving().map(|it| it.wire.rm_identifier as u64);
    let body = html! {
        h1 { "About" }
        div.columns {
            (manager(settings, since_ms))
            (scheduling(settings))
            section.card {
                h2 { "For programs" }
                dl.facts { @for (name, path) in FOR_PROGRAMS { (fact(name, html! { a href=(path) { (path) } })) } }
            }
        }
    };
    frame::respond(&site, &request, Ok(Section::ABOUT.view(body)))
}

fn manager(settings: &Settings, active_since_ms: Option<u64>) -> Markup {
    let store = match settings.recovery.store {
        StoreSettings::Memory => "In memory only",
        StoreSettings::Embedded(_) => "Embedded, on disk",
        StoreSettings::ZooKeeper(_) => "ZooKeeper",
    };
    html! {
        section.card {
            h2 { "ResourceManager" }
            dl.facts {
                (fact("Version", html! { "ryarn " (env!("CARGO_PKG_VERSION")) }))
                @if let Some(ms) = active_since_ms {
                    (fact("Role", badge(Tone::Good, "Active")))
                    (fact("Since", text::date(ms)))
                    (fact("Cluster timestamp", ms))
                } @else {
                    (fact("Role", badge(Tone::Warn, "Standby")))
                }
                (fact("High availability", html! {
                    @if let Some(ha) = &settings.ha {
                        "As " (ha.id) @if ha.election.is_some() { ", with automatic failover" }
                    } @else { "Off" }
                }))
                (fact("State store", store))
            }
        }
    }
}

fn scheduling(settings: &Settings) -> Markup {
    let (scheduler, types) = (&settings.scheduler, &settings.resource_types);
    let names: Vec<_> = types.types.iter().map(|kind| &*kind.name).collect();
    html! {
        section.card {
            h2 { "Scheduling" }
            dl.facts {
                (fact("Policy", policy_name(scheduler.kind)))
                (fact("Resource types", names.join(", ")))
                (fact("Smallest container", text::resource(&scheduler.minimum_allocation, types)))
                (fact("Largest container", text::resource(&scheduler.maximum_allocation, types)))
                (fact("ACLs", if settings.security.acls_enabled { "On" } else { "Off" }))
            }
        }
    }
}
