//! Attempts and containers: their tables and their pages.

use maud::{Markup, html};
use ryarn_cluster::{
    ApplicationView, AttemptId, AttemptReport, AttemptState, CallError, ContainerReport,
    GetAttempt, GetContainer, Grant, InspectApplication, ListContainers,
};
use ryarn_server::remote_error;
use ryarn_server::wire::ids;

use super::applications::name_link;
use super::parts::frame::{Section, View};
use super::parts::listing::{Column, Listing, naturally};
use super::parts::widgets::{Tone, badge, brief, diagnostics, fact, id_link, outside_link};
use super::parts::{text, why};
use super::reader::Reader;
use crate::WebError;

#[rustfmt::skip]
const COLUMNS: [Column<Grant>; 5] = [
    Column { title: "Container", class: "", sort: "id", compare: |a, b| a.id.cmp(&b.id) },
    Column { title: "Node", class: "", sort: "node", compare: |a, b| naturally(&a.node.address, &b.node.address) },
    Column { title: "Size", class: "minor", sort: "-size", compare: |a, b| a.size.0.cmp(&b.size.0) },
    Column { title: "Priority", class: "number extra", sort: "priority", compare: |a, b| a.key.priority.cmp(&b.key.priority) },
    Column { title: "Granted", class: "number minor", sort: "-granted", compare: |a, b| a.created_ms.cmp(&b.created_ms) },
];

pub async fn show_attempt(reader: Reader) -> Result<View, WebError> {
    let id = ids::attempt(reader.id()?)?;
    let (view, index) = inspect(&reader, id).await?;
    let (attempt, am) = &view.attempts[index];
    let why = view.why.as_deref().filter(|_| index + 1 == view.attempts.len());
    let body = html! {
        div {
            h1 { "Attempt " (id.number) " of " (name_link(&view.row)) }
            p.row.soft { (state_badge(attempt.state)) (id.to_string()) }
        }
        @if let Some(why) = why { (why::card(why)) }
        @if why != Some(&attempt.diagnostics) {
            (diagnostics("Diagnostics", attempt.state == AttemptState::Failed, &attempt.diagnostics))
        }
        section.card { dl.facts {
            (fact("Started", reader.when(attempt.start_ms)))
            @if attempt.finish_ms > 0 { (fact("Ended", reader.when(attempt.finish_ms))) }
            @if let Some(am) = am {
                (fact("AM's container", html! { (id_link("container", am.id)) " · " (logs(&reader, am, &view.row.submission.user)) }))
                (fact("AM's node", id_link("node", &am.node.address)))
            }
            @if let Some((host, port)) = attempt.rpc_address.as_ref().filter(|(_, port)| *port > 0) {
                (fact("AM's address", html! { (brief(host)) ":" (port) }))
            }
            @if let Some(url) = &attempt.tracking_url { (fact("Tracking URL", outside_link(url, url))) }
        } }
        (containers(&reader, attempt).await?)
    };
    Ok(View { section: Section::APPLICATIONS, title: id.to_string(), body })
}

/// Of the containers that have ended, only the AMs' are remembered.
pub async fn show_container(reader: Reader) -> Result<View, WebError> {
    let id = ids::container(reader.id()?)?;
    let (view, index) = inspect(&reader, id.attempt()).await?;
    let am = view.attempts[index].1.as_ref().filter(|am| am.id == id);
    let (container, state) = match (reader.ask(GetContainer { id }).await, am) {
        (Ok(mut live), _) => (live.rows.remove(0).container, badge(Tone::Busy, "Running")),
        (Err(_), Some(am)) => (am.clone(), badge(Tone::Plain, "Ended")),
        (Err(error), None) => return Err(error),
    };
    let body = html! {
        div {
            h1 { @if am.is_some() { "The AM's container" } @else { "A container" } " of " (name_link(&view.row)) }
            p.row.soft { (state) (id.to_string()) }
        }
        section.card { dl.facts {
            (fact("Attempt", id_link("appattempt", id.attempt())))
            (fact("Node", id_link("node", &container.node.address)))
            (fact("Size", reader.size(&container.size)))
            (fact("Priority", container.key.priority))
            (fact("Execution type", text::words(container.execution_type)))
            @if let Some(label) = &container.label { (fact("Label", brief(label))) }
            (fact("Granted", reader.when(container.created_ms)))
            (fact("On its node", logs(&reader, &container, &view.row.submission.user)))
        } }
    };
    Ok(View { section: Section::APPLICATIONS, title: id.to_string(), body })
}

/// An application's attempts, the latest first.
pub fn table(reader: &Reader, view: &ApplicationView) -> Markup {
    html! {
        section.card {
            h2 { "Attempts" }
            table {
                thead { tr { th { "Attempt" } th { "State" } th.minor { "AM's node" } th.number.minor { "Started" } th.number { "AM" } } }
                tbody { @for (attempt, am) in view.attempts.iter().rev() {
                    tr {
                        th scope="row" { (id_link("appattempt", attempt.id)) }
                        td { (state_badge(attempt.state)) }
                        td.minor { @if let Some(am) = am { (id_link("node", &am.node.address)) } }
                        td.number.minor { (reader.relative(attempt.start_ms)) }
                        td.number { @if let Some(am) = am { (logs(reader, am, &view.row.submission.user)) } }
                    }
                } }
            }
        }
    }
}

/// An attempt's live containers.
pub async fn containers(reader: &Reader, attempt: &AttemptReport) -> Result<Markup, WebError> {
    let (mut listing, mut owner) = (Listing::new(&reader.here, &COLUMNS, 0)?, None);
    let take = |ContainerReport { container, user, .. }| {
        owner = Some(user);
        listing.add(container);
    };
    reader.scan(|from| ListContainers { attempt: attempt.id, from }, take).await?;
    let cells = |it: &Grant| {
        [
            html! {
                (id_link("container", it.id)) " · " (logs(reader, it, owner.as_deref().unwrap_or_default()))
                @if attempt.am_container == Some(it.id) { " " (badge(Tone::Plain, "AM")) }
            },
            id_link("node", &it.node.address),
            html! { (reader.size(&it.size)) },
            html! { (it.key.priority) },
            reader.relative(it.created_ms),
        ]
    };
    Ok(
        html! { section.card { h2 { "Containers" } (listing.render("No live containers.", cells)) } },
    )
}

/// A link to a container's logs on its NodeManager, which knows where they go once aggregated.
pub fn logs(reader: &Reader, container: &Grant, user: &str) -> Markup {
    outside_link(&reader.visit.serving.wire.log_url(&container.node, container.id, user), "Logs")
}

/// An attempt's application, and the attempt's index in it.
async fn inspect(reader: &Reader, id: AttemptId) -> Result<(ApplicationView, usize), WebError> {
    // This refuses a reader who may not view it.
    reader.ask(GetAttempt { id }).await?;
    let view = reader.ask(InspectApplication { id: id.application }).await?;
    let index = view.attempts.iter().position(|(attempt, _)| attempt.id == id);
    Ok((*view, index.ok_or_else(|| remote_error(CallError::UnknownAttempt(id)))?))
}

fn state_badge(state: AttemptState) -> Markup {
    let tone = match state {
        AttemptState::Running | AttemptState::Finishing => Tone::Busy,
        AttemptState::Finished | AttemptState::Killed => Tone::Plain,
        AttemptState::Failed => Tone::Bad,
        _ => Tone::Warn,
    };
    badge(tone, text::words(state))
}
