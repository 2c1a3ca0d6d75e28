//! A node's page.

use maud::{Markup, html};
use ryarn_cluster::{InspectNode, NodeId, NodeReport, NodeState, NodeView};

use super::attempts::logs;
use super::nodes::{LABEL, state_badges};
use super::parts::address::Address;
use super::parts::frame::{Section, View};
use super::parts::text;
use super::parts::widgets::{brief, diagnostics, fact, id_link, outside_link, tile, use_tiles};
use super::reader::Reader;
use crate::WebError;

pub async fn show(reader: Reader) -> Result<View, WebError> {
    let title = reader.subject.clone();
    let id = title
        .rsplit_once(':')
        .and_then(|(host, port)| Some(NodeId { host: host.into(), port: port.parse().ok()? }));
    let id = id.ok_or_else(|| WebError::BadRequest(format!("{title:?} is not HOST:PORT")))?;
    let view = reader.ask(InspectNode { id }).await?;
    let view = view.ok_or_else(|| WebError::NotFound(format!("there is no node {title:?}")))?;
    let node = &view.report;
    let body = html! {
        div { h1 { (title) } p.row { (state_badges(node.state, view.is_held)) } }
        (diagnostics("Health report", node.state == NodeState::Unhealthy, &node.health_report))
        @if let Some(hold) = &node.hold {
            p.card.notice {
                "Its free room has been held for " (text::span(hold.age_ms)) ", for a container of "
                (reader.size(&hold.size)) " of " (id_link("app", hold.owner)) "."
            }
        }
        @if view.is_held && node.hold.is_none() { p.card.notice { "It is promised to an agreement, and takes no other work." } }
        div.tiles {
            (use_tiles(&reader.settings.resource_types, &node.used, &node.capability))
            (tile("Containers", text::count(node.containers), ""))
        }
        (facts(&reader, node))
        (containers(&reader, &view))
    };
    Ok(View { section: Section::NODES, title, body })
}

fn facts(reader: &Reader, node: &NodeReport) -> Markup {
    let listed = |parameter, value: &str| {
        html! { a href=(Address::new(Section::NODES.path).with(parameter, value)) { (brief(value)) } }
    };
    let url = format!("{}{}", reader.settings.addresses.scheme(), node.address.http_address);
    let measured = [
        ("The machine uses", node.node_utilization),
        ("Its containers use", node.containers_utilization),
    ];
    html! {
        section.card { dl.facts {
            (fact("Rack", listed("rack", &node.rack)))
            @if let Some(label) = &node.label { (fact("Label", listed(LABEL, label))) }
            @if node.state.is_active() { (fact("NodeManager", outside_link(&url, &url))) }
            (fact("Version", brief(&node.version)))
            @if let Some(seconds) = node.decommissioning_timeout_s { (fact("May drain for", text::span(u64::from(seconds) * 1000))) }
            @if let Some(attributes) = node.attributes.as_deref().filter(|all| !all.is_empty()) {
                (fact("Attributes", html! { div.row {
                    @for it in attributes { bdi.chip { (it.prefix) "/" (it.name) "=" (it.value) } }
                } }))
            }
            @if node.health_checked_ms > 0 { (fact("Health checked", reader.when(node.health_checked_ms as u64))) }
            @for (name, used) in measured {
                @if let Some(used) = used {
                    (fact(name, html! { (text::memory(used.physical_memory_mb.into())) ", " (text::decimal(used.vcores.into())) " vcores" }))
                }
            }
        } }
    }
}

fn containers(reader: &Reader, NodeView { report, containers, .. }: &NodeView) -> Markup {
    html! {
        section.card {
            h2 { "Containers" }
            @if report.containers == 0 { p.empty { "No live containers." } }
            @if !containers.is_empty() {
                table {
                    thead { tr { th { "Container" } th { "Application" } th.minor { "Size" } th.number.minor { "Granted" } } }
                    tbody { @for (container, owner) in containers {
                        tr {
                            th scope="row" { (id_link("container", container.id)) " · " (logs(reader, container, &owner.user)) }
                            td { a href=(Address::page_of("app", owner.id)) { (brief(&owner.name)) } small { (brief(&owner.user)) } }
                            td.minor { (reader.size(&container.size)) }
                            td.number.minor { (reader.relative(container.created_ms)) }
                        }
                    } }
                }
            }
            @if report.containers > containers.len() {
                p.soft { (text::count(report.containers - containers.len())) " more are not shown." }
            }
        }
    }
}
