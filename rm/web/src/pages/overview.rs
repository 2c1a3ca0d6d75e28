//! The first page: how full the cluster is and has been, and what waits.

use std::cmp::Reverse;

use maud::{Markup, html};
use ryarn_cluster::{
    ApplicationRow, ApplicationState, GetQueueTree, GetTotals, InspectApplication, NodeState,
    QueueRow, ScanLiveApplications, Totals,
};

use super::applications::{is_listed, name_link};
use super::history::{History, RANGES, Series, Step};
use super::parts::address::Address;
use super::parts::chart::{Chart, Point};
use super::parts::frame::{Section, View};
use super::parts::listing::Leaders;
use super::parts::widgets::{brief, meter, tab, tile, use_tiles};
use super::parts::{text, why};
use super::queues::{self, Tree};
use super::reader::Reader;
use crate::WebError;

const WAITING_SHOWN: usize = 3;
const LARGEST_SHOWN: usize = 6;
/// With more queues than this, only the first level is shown, and no more of that.
const QUEUES_SHOWN: usize = 12;
/// A young history is stretched over the chart, but not less of it than this.
const SHORTEST_CHART_MS: u64 = 30_000;

pub async fn show(reader: Reader, history: History) -> Result<View, WebError> {
    let totals = reader.ask(GetTotals).await?;
    let tree = GetQueueTree { top: "root".into(), label: String::new(), skip: 0 };
    let queues = reader.ask(tree).await?.unwrap_or_default();
    let range = reader.range(&RANGES)?.unwrap_or(0);

    let (mut waiting, mut largest) = (Leaders::new(WAITING_SHOWN), Leaders::new(LARGEST_SHOWN));
    let by_need = |a: &ApplicationRow, b: &ApplicationRow| (a.state, a.id).cmp(&(b.state, b.id));
    let size = |row: &ApplicationRow| (Reverse(row.activity.memory_mb), row.id);
    let by_size = |a: &ApplicationRow, b: &ApplicationRow| size(a).cmp(&size(b));
    let take = |row: ApplicationRow| {
        if row.activity.pending_containers > 0
            || row.state == ApplicationState::Accepted && is_listed(&reader, &row)
        {
            waiting.add(row.clone(), by_need);
        }
        if row.activity.containers > 0 {
            largest.add(row, by_size);
        }
    };
    reader.scan(|from| ScanLiveApplications { from }, take).await?;

    Ok(Section::OVERVIEW.view(html! {
        div.heading {
            h1 { "Overview" }
            nav.tabs aria-label="Time range" {
                @for (index, (name, ms)) in RANGES.into_iter().enumerate() {
                    (tab(reader.here.with("range", name), index == range, text::span(ms)))
                }
            }
        }
        (tiles(&reader, &totals))
        div.columns { (charts(&history.runs(range, reader.now_ms), reader.now_ms)) }
        div.columns {
            (queue_card(&reader, queues))
            (waiting_card(&reader, waiting.seen, &waiting.sorted(by_need)).await)
            (largest_card(&largest.sorted(by_size), totals.capacity().memory_mb()))
        }
    }))
}

fn tiles(reader: &Reader, totals: &Totals) -> Markup {
    let (usage, Totals { apps, nodes, .. }) = (totals.usage(), totals);
    let link = |path: &str, words: String| html! { a href=(path) { (words) } };
    let troubles = [
        (NodeState::Unhealthy, "unhealthy"),
        (NodeState::Decommissioning, "decommissioning"),
        (NodeState::Lost, "lost"),
    ]
    .map(|(state, name)| (nodes.of(state), name));
    html! {
        div.tiles {
            (use_tiles(&reader.settings.resource_types, &usage.used, &totals.capacity()))
            (tile("Containers", text::count(usage.containers), html! {
                (text::count(usage.pending_containers)) " more wanted"
            }))
            (tile("Applications", text::count(apps.live), html! {
                (link("/cluster/apps/ACCEPTED", format!("{} not yet started", text::count(apps.live.saturating_sub(apps.running)))))
            }))
            (tile("Nodes", text::count(nodes.of(NodeState::Running)), html! {
                "in service"
                @for (count, name) in troubles {
                    @if count > 0 { ", " (link(&format!("/cluster/nodes/{name}"), format!("{} {name}", text::count(count)))) }
                }
            }))
        }
    }
}

fn charts(runs: &[Vec<Step>], now_ms: u64) -> Markup {
    let first_ms = runs.first().map_or(now_ms, |run| run[0].at_ms);
    let chart = |title, series: Series, names, format| {
        let point = |step: &Step| {
            let [used, wanted, limit] = step.means[series as usize];
            Point { at_ms: step.at_ms, used, wanted, limit }
        };
        let runs = runs.iter().map(|run| run.iter().map(point).collect()).collect();
        let from_ms = first_ms.min(now_ms.saturating_sub(SHORTEST_CHART_MS));
        Chart { title, names, format, runs, from_ms, to_ms: now_ms }.render()
    };
    let amounts = ("Used", "Wanted", Some("Capacity"));
    html! {
        (chart("Memory", Series::Memory, amounts, text::memory as fn(i64) -> String))
        (chart("Vcores", Series::Vcores, amounts, text::count))
        (chart("Applications", Series::Applications, ("Running", "Not started", None), text::count))
    }
}

fn queue_card(reader: &Reader, mut rows: Vec<QueueRow>) -> Markup {
    if rows.len() > QUEUES_SHOWN + 1 {
        rows.truncate(rows[0].children.min(QUEUES_SHOWN) + 1);
    }
    html! {
        section.card {
            div.heading { h2 { "Queues" } a href=(Section::QUEUES.path) { "All queues" } }
            (Tree::new(reader, &rows).brief_table())
            (queues::legend())
        }
    }
}

async fn waiting_card(reader: &Reader, count: usize, rows: &[ApplicationRow]) -> Markup {
    let mut reasons = Vec::new();
    for row in rows {
        // One that is gone by now has no reason.
        reasons.push(
            reader.ask(InspectApplication { id: row.id }).await.ok().and_then(|view| view.why),
        );
    }
    html! {
        section.card {
            div.heading { h2 { "Waiting for containers" } span.soft { (text::counted(count, "application")) } }
            @if rows.is_empty() { p.empty { "Nothing waits." } }
            ul.reasons { @for (row, reasons) in rows.iter().zip(&reasons) {
                li {
                    h3 { (name_link(row)) " " (whose(row)) }
                    @if let Some(reasons) = reasons { p.soft { (why::first_cause(reasons)) } }
                }
            } }
        }
    }
}

fn largest_card(rows: &[ApplicationRow], total_mb: i64) -> Markup {
    let all = Address::new("/cluster/apps/RUNNING").with("sort", "-memory");
    html! {
        section.card {
            div.heading { h2 { "Largest" } a href=(all) { "All running" } }
            @if rows.is_empty() { p.empty { "Nothing runs." } } @else {
                table {
                    thead.unseen { tr { th { "Application" } th { "Memory" } } }
                    tbody { @for row in rows {
                        tr {
                            th scope="row" { (name_link(row)) (whose(row)) }
                            td.number { (text::memory(row.activity.memory_mb)) (meter(text::fraction(row.activity.memory_mb, total_mb))) }
                        }
                    } }
                }
            }
        }
    }
}

fn whose(row: &ApplicationRow) -> Markup {
    html! { small { (brief(&row.submission.user)) " in " (brief(&row.queue)) } }
}
