//! An application's page.

use maud::{Markup, html};
use ryarn_cluster::{
    ApplicationReport, ApplicationState, ApplicationView, FinalStatus, InspectApplication,
};

use super::applications::{name, state_badge};
use super::parts::address::Address;
use super::parts::frame::{Section, View};
use super::parts::widgets::{
    brief, diagnostics, fact, id_link, is_web_address, meter, outside_link, tile,
};
use super::parts::{text, why};
use super::reader::Reader;
use super::{attempts, kill, plan};
use crate::WebError;

pub async fn show(reader: Reader) -> Result<View, WebError> {
    let view = reader.ask(InspectApplication { id: reader.application_id()? }).await?;
    let ApplicationView { report, row, why, .. } = &*view;
    let containers = match view.attempts.last().filter(|_| report.usage.is_some()) {
        Some((attempt, _)) => attempts::containers(&reader, attempt).await?,
        None => html! {},
    };
    let body = html! {
        (heading(&reader, &view))
        @if let Some(why) = why { (why::card(why)) }
        @if why.as_deref() != Some(&report.diagnostics) {
            (diagnostics("Diagnostics", report.final_status == FinalStatus::Failed, &report.diagnostics))
        }
        @if row.is_viewable { (tiles(&view)) } @else {
            p.card.notice { "Its ACLs do not let " (brief(&reader.visit.caller.user)) " see more than this." }
        }
        div.columns { (submission(&view)) (run(&reader, &view)) (plan::agreement_card(&reader, row.id).await?) }
        @if !view.attempts.is_empty() { (attempts::table(&reader, &view)) }
        (containers)
    };
    Ok(View { section: Section::APPLICATIONS, title: name(row).to_owned(), body })
}

/// Where the proxy sends a visitor whom an AM keeps sending back to it.
pub async fn show_failure(reader: Reader) -> Result<View, WebError> {
    let view = reader.ask(InspectApplication { id: reader.application_id()? }).await?;
    let title = "The application's own pages cannot be shown".to_owned();
    let body = html! {
        h1 { (title) }
        section.card.notice.bad {
            p {
                "The AM of " (id_link("app", view.row.id)) " does not recognise the proxy, and sends "
                "its requests back to it."
            }
            p {
                "An AM admits only the addresses that its configuration gives for the proxy. Check that "
                code { "yarn.resourcemanager.webapp.address" } ", or " code { "yarn.web-proxy.address" }
                " if that is set, resolves on the AM's node to the address that the proxy connects from."
            }
        }
    };
    Ok(View { section: Section::APPLICATIONS, title, body })
}

fn heading(reader: &Reader, view: &ApplicationView) -> Markup {
    html! {
        div.heading {
            div {
                h1 { bdi { (text::clipped(name(&view.row), 300)) } }
                p.row.soft { (state_badge(&view.row)) (view.row.id.to_string()) }
            }
            div.row {
                @if let Some(url) = tracking_url(&view.report).filter(|url| is_web_address(url)) {
                    a.button.primary href=(url) rel="noreferrer" {
                        @if view.row.state < ApplicationState::Finished { "Open its UI" } @else { "Open its history" }
                    }
                }
                (kill::button(reader, view))
            }
        }
    }
}

fn tiles(ApplicationView { report, row, .. }: &ApplicationView) -> Markup {
    let (activity, lost, progress) = (&row.activity, &report.preempted, f64::from(report.progress));
    let hours = |seconds: i64, unit: f64| text::decimal(seconds as f64 / unit / 3600.0);
    let so_far = &report.resource_seconds;
    html! {
        div.tiles {
            (tile("Progress", text::percent(progress), html! { (meter(progress)) "after " (text::span(row.elapsed_ms)) }))
            @if let Some(usage) = &report.usage {
                (tile("Containers", text::count(activity.containers), html! {
                    (text::count(activity.pending_containers)) " more wanted"
                    @if usage.reserved_containers > 0 { ", " (text::counted(usage.reserved_containers, "node")) " held" }
                }))
                (tile("Memory", text::memory(activity.memory_mb), html! {
                    (text::counted(activity.vcores, "vcore")) ", "
                    (text::percent(f64::from(usage.queue_percent) / 100.0)) " of the queue's guarantee"
                }))
            }
            (tile("GB-hours", hours(so_far.memory_mb(), 1024.0), html! { "and " (hours(so_far.vcores(), 1.0)) " vcore-hours" }))
            (tile("Preempted", text::count(lost.containers + lost.ams), html! {
                "containers" @if lost.ams > 0 { ", of which " (text::counted(lost.ams, "AM")) }
            }))
        }
    }
}

fn submission(ApplicationView { report, .. }: &ApplicationView) -> Markup {
    let it = &report.submission;
    let listed = |parameter, value: &str| {
        let list = Address::new(Section::APPLICATIONS.path);
        html! { a href=(list.with(parameter, value)) { bdi { (value) } } }
    };
    html! {
        section.card {
            h2 { "Submission" }
            dl.facts {
                (fact("User", listed("user", &it.user)))
                (fact("Queue", listed("queue", &report.queue)))
                (fact("Type", html! { bdi { (it.kind) } @if it.is_unmanaged() { ", with an unmanaged AM" } }))
                (fact("Priority", report.priority))
                @if let Some(label) = &it.label { (fact("Label", brief(label))) }
                @if let Some(id) = it.reservation { (fact("Reservation", id.to_string())) }
                @if !it.tags.is_empty() {
                    (fact("Tags", html! { div.row { @for tag in &it.tags { bdi.chip { (tag) } } } }))
                }
            }
        }
    }
}

fn run(reader: &Reader, ApplicationView { report, .. }: &ApplicationView) -> Markup {
    let has_ended = report.state >= ApplicationState::Finished;
    let times = [
        ("Submitted", report.start_ms),
        ("Launched", report.launch_ms),
        ("Ended", report.finish_ms),
    ];
    html! {
        section.card {
            h2 { "Run" }
            dl.facts {
                @for (name, ms) in times { @if ms > 0 { (fact(name, reader.when(ms))) } }
                @if let Some((ms, _)) = report.deadline { (fact("Lifetime ends", text::date(ms))) }
                @if has_ended { (fact("Final status", text::words(report.final_status))) }
                @if let Some(status) = report.log_status { (fact("Log aggregation", text::words(status))) }
                @if let Some(url) = tracking_url(report) { (fact("Tracking URL", outside_link(url, url))) }
            }
        }
    }
}

/// Unless the AM has no pages of its own, in which case the URL would only lead back here.
fn tracking_url(report: &ApplicationReport) -> Option<&str> {
    let own = report.attempt.as_ref()?.original_tracking_url.as_deref()?;
    let has_pages = !matches!(own, "" | "N/A")
        && !own.ends_with(&format!("/cluster/app/{}", report.submission.id));
    report.tracking_url.as_deref().filter(|_| has_pages)
}
