//! The list of applications.

use std::fmt;

use maud::{Markup, html};
use ryarn_cluster::{ApplicationRow, ApplicationState, FinalStatus, ScanApplications};

use super::parts::address::Address;
use super::parts::filters::{self, Search};
use super::parts::frame::{Section, View};
use super::parts::listing::{Column, Listing, naturally};
use super::parts::text;
use super::parts::widgets::{Tone, badge, brief, meter};
use super::reader::Reader;
use crate::WebError;
use crate::states::APPLICATION_STATES;

#[rustfmt::skip]
const COLUMNS: [Column<ApplicationRow>; 9] = [
    Column { title: "Application", class: "", sort: "name", compare: |a, b| naturally(&a.submission.name, &b.submission.name) },
    Column { title: "User", class: "minor", sort: "user", compare: |a, b| naturally(&a.submission.user, &b.submission.user) },
    Column { title: "Queue", class: "minor", sort: "queue", compare: |a, b| naturally(&a.queue, &b.queue) },
    Column { title: "State", class: "", sort: "state", compare: |a, b| rank(a).cmp(&rank(b)) },
    Column { title: "Progress", class: "extra", sort: "-progress", compare: |a, b| a.activity.progress.total_cmp(&b.activity.progress) },
    Column { title: "Containers", class: "number extra", sort: "-containers", compare: |a, b| a.activity.containers.cmp(&b.activity.containers) },
    Column { title: "Memory", class: "number", sort: "-memory", compare: |a, b| a.activity.memory_mb.cmp(&b.activity.memory_mb) },
    Column { title: "Submitted", class: "number extra", sort: "-submitted", compare: |a, b| (a.start_ms, a.id).cmp(&(b.start_ms, b.id)) },
    Column { title: "Elapsed", class: "number minor", sort: "-elapsed", compare: |a, b| a.elapsed_ms.cmp(&b.elapsed_ms) },
];
const SUBMITTED: usize = 7;

pub async fn show(reader: Reader) -> Result<View, WebError> {
    let here = &reader.here;
    let states = filters::states(&reader.subject, &APPLICATION_STATES)?;
    let (user, queue) = (here.get("user"), here.get("queue"));
    let (mut listing, mut search) = (Listing::new(here, &COLUMNS, SUBMITTED)?, Search::new(here));
    let mut counts = [0_usize; APPLICATION_STATES.len()];
    let take = |row: ApplicationRow| {
        let is_found = is_listed(&reader, &row)
            && user.is_none_or(|user| *row.submission.user == *user)
            && queue.is_none_or(|queue| is_within(&row.queue, queue))
            && search.finds(format_args!("{}", Searched(&row)));
        counts[row.state as usize] += usize::from(is_found);
        if is_found && states.as_ref().is_none_or(|states| states.contains(&row.state)) {
            listing.add(row);
        }
    };
    reader.scan(|from| ScanApplications { from }, take).await?;
    Ok(Section::APPLICATIONS.view(html! {
        div.heading {
            h1 { "Applications" }
            (Search::form(here, "Search applications", "Name, id, user, queue or tag"))
        }
        div.row {
            (filters::state_tabs(here, Section::APPLICATIONS, &APPLICATION_STATES, states.as_deref(), |state| counts[state as usize]))
            (filters::in_force(here, &[("user", "User"), ("queue", "Queue")]))
        }
        section.card { (listing.render("No applications.", |row| cells(&reader, row))) }
    }))
}

/// Whether a list may show it to this reader.
pub fn is_listed(reader: &Reader, row: &ApplicationRow) -> bool {
    row.is_viewable || !reader.settings.rest.filter_by_user
}

/// Its name, which leads to its page.
pub fn name_link(row: &ApplicationRow) -> Markup {
    html! { a href=(Address::page_of("app", row.id)) { (brief(name(row))) } }
}

pub fn name(row: &ApplicationRow) -> &str {
    if row.submission.name.trim().is_empty() { "(no name)" } else { &row.submission.name }
}

/// Its state, or what its AM said of its end.
pub fn state_badge(row: &ApplicationRow) -> Markup {
    use ApplicationState::*;
    match (row.state, row.final_status) {
        (NewSaving | Accepted, _) => badge(Tone::Warn, text::words(row.state)),
        (Running, _) => badge(Tone::Busy, "Running"),
        (Finished, FinalStatus::Succeeded) => badge(Tone::Good, "Succeeded"),
        (Failed, _) | (Finished, FinalStatus::Failed) => badge(Tone::Bad, "Failed"),
        (Killed, _) | (Finished, FinalStatus::Killed) => badge(Tone::Plain, "Killed"),
        (Finished, _) => badge(Tone::Plain, "Finished"),
    }
}

fn cells(reader: &Reader, row: &ApplicationRow) -> [Markup; COLUMNS.len()] {
    let (here, activity, user) = (&reader.here, &row.activity, &*row.submission.user);
    let is_busy = row.is_viewable && row.state < ApplicationState::Finished;
    let while_busy = |cell: Markup| html! { @if is_busy { (cell) } @else { span.soft { "–" } } };
    let progress = f64::from(activity.progress);
    [
        html! { (name_link(row)) small {
            span.minor { (row.id.to_string()) " · " (brief(&row.submission.kind)) }
            span.instead { "No. " (row.id.number) " · " (brief(user)) }
        } },
        html! { a href=(here.with("user", user)) { (brief(user)) } },
        html! { a href=(here.with("queue", &row.queue)) { (brief(&row.queue)) } },
        state_badge(row),
        while_busy(html! { (text::percent(progress)) (meter(progress)) }),
        while_busy(html! {
            (text::count(activity.containers))
            @if activity.pending_containers > 0 { small { "wants " (text::count(activity.pending_containers)) " more" } }
        }),
        while_busy(
            html! { (text::memory(activity.memory_mb)) small { (text::counted(activity.vcores, "vcore")) } },
        ),
        reader.relative(row.start_ms),
        html! { (text::span(row.elapsed_ms)) },
    ]
}

fn rank(row: &ApplicationRow) -> (ApplicationState, u8) {
    (row.state, row.final_status as u8)
}

/// Whether `path` is that of `queue`, or of one below it.
fn is_within(path: &str, queue: &str) -> bool {
    path.strip_prefix(queue).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The texts that a search looks through.
struct Searched<'a>(&'a ApplicationRow);

impl fmt::Display for Searched<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ApplicationRow { id, submission: it, queue, .. } = self.0;
        write!(f, "{id} {} {} {} {queue}", it.name, it.user, it.kind)?;
        it.tags.iter().try_for_each(|tag| write!(f, " {tag}"))
    }
}
