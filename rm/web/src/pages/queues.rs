//! The queue tree, in one partition and one resource type.

use maud::{Markup, html};
use ryarn_cluster::{GetQueueTree, ListPartitions, PartitionReport, QueueRow, QueueStatus};
use ryarn_conf::{MEMORY, SchedulerKind};

use super::parts::address::Address;
use super::parts::frame::{Section, View};
use super::parts::listing::{page_number, pager};
use super::parts::text;
use super::parts::widgets::{
    Tone, along, badge, brief, partition_name, swatch, tab, tile, type_name,
};
use super::reader::Reader;
use crate::WebError;

/// The most levels by which a row is indented.
const DEEPEST_INDENT: usize = 6;

/// A queue's amounts of one type.
struct Amounts {
    guarantee: i64,
    maximum: i64,
    used: i64,
    /// What it uses and what it asks for.
    demand: i64,
}

/// The rows of one answer, as a table.
pub struct Tree<'a> {
    reader: &'a Reader,
    /// The page of queues that its links lead to.
    page: Address,
    rows: &'a [QueueRow],
    /// The resource type's.
    index: usize,
}

pub async fn show(reader: Reader) -> Result<View, WebError> {
    let (here, types) = (&reader.here, &reader.settings.resource_types);
    let (top, label) = (here.get("queue").unwrap_or("root"), here.get("partition").unwrap_or(""));
    let index = here.get("resource").map_or(Some(MEMORY), |name| types.index_of(name));
    let index =
        index.ok_or_else(|| WebError::BadRequest("there is no such resource type".into()))?;
    let page = page_number(here)?;
    let skip = (page - 1) * GetQueueTree::CHILDREN;
    let rows = reader.ask(GetQueueTree { top: top.into(), label: label.into(), skip }).await?;
    let rows = rows.filter(|rows| page == 1 || rows.len() > 1).ok_or_else(|| {
        let partition = partition_name(label);
        WebError::NotFound(format!(
            "there is no queue {top:?}, partition {partition:?} or page {page}"
        ))
    })?;
    let partitions = reader.ask(ListPartitions).await?;
    let tree = Tree { reader: &reader, page: here.clone(), rows: &rows, index };
    Ok(Section::QUEUES.view(html! {
        div.heading {
            div { h1 { "Queues" } p.soft { (policy_name(reader.settings.scheduler.kind)) " · " (tree.ancestry()) } }
            (tree.choices(&partitions, label))
        }
        (tree.tiles())
        section.card {
            div.heading { h2 { (type_name(types, index)) } (legend()) }
            (tree.table())
            @if rows[0].children > GetQueueTree::CHILDREN { (pager(here, page, GetQueueTree::CHILDREN, rows[0].children)) }
        }
    }))
}

pub fn policy_name(kind: SchedulerKind) -> &'static str {
    match kind {
        SchedulerKind::Capacity => "Capacity Scheduler",
        SchedulerKind::Fair => "Fair Scheduler",
        SchedulerKind::Fifo => "FIFO Scheduler",
    }
}

pub fn legend() -> Markup {
    let fills = [
        ("used", "Used"),
        ("borrowed", "Borrowed"),
        ("wanted", "Wanted"),
        ("reach", "Up to the maximum"),
    ];
    html! {
        ul.legend {
            @for (class, meaning) in fills { (swatch(class, meaning)) }
            li { svg { path.mark d="M6 0V12" {} } "Guarantee" }
        }
    }
}

impl<'a> Tree<'a> {
    /// Of memory, for another page.
    pub fn new(reader: &'a Reader, rows: &'a [QueueRow]) -> Self {
        Self { reader, page: Address::new(Section::QUEUES.path), rows, index: MEMORY }
    }

    /// Only names, bars and use.
    pub fn brief_table(&self) -> Markup {
        let (rows, scale) = self.arranged();
        html! {
            table.tree.brief {
                thead.unseen { tr { th { "Queue" } th { "Share" } th { "Used" } } }
                tbody { @for (row, depth) in rows {
                    tr.parent[row.children > 0] {
                        (self.name(row, depth))
                        td { (self.bar(row, scale)) }
                        td.number { (self.amount(self.amounts(row).used)) }
                    }
                } }
            }
        }
    }

    fn table(&self) -> Markup {
        let (rows, scale) = self.arranged();
        html! {
            table.tree {
                thead { tr {
                    th { "Queue" } th { "Share" } th.number { "Used" } th.number.minor { "Guarantee" }
                    @if self.rows[0].fair_share.is_some() { th.number.extra { "Fair share" } }
                    th.number.minor { "Maximum" } th.number.minor { "Demand" } th.number.extra { "Applications" }
                } }
                tbody { @for (row, depth) in rows {
                    @let Amounts { guarantee, maximum, used, demand } = self.amounts(row);
                    tr.parent[row.children > 0] {
                        (self.name(row, depth))
                        td { (self.bar(row, scale)) }
                        td.number {
                            (self.amount(used))
                            @if guarantee > 0 { small.minor { (text::percent(text::fraction(used, guarantee))) " of guarantee" } }
                        }
                        td.number.minor { (self.amount(guarantee)) }
                        @if let Some(share) = row.fair_share { td.number.extra { (self.amount(share[self.index])) } }
                        td.number.minor { (self.amount(maximum)) }
                        td.number.minor { (self.amount(demand)) }
                        td.number.extra {
                            a href=(self.applications(row)) { (text::count(row.apps.running)) " running" }
                            @if waiting(row) > 0 { small { (text::count(waiting(row))) " not started" } }
                        }
                    }
                } }
            }
        }
    }

    /// The rows below the top, each after its parent and with its depth; and what the bars' whole
    /// width stands for. That leaves out the maxima, or small queues could not be seen.
    fn arranged(&self) -> (Vec<(&QueueRow, usize)>, f64) {
        let children = |parent| {
            (0..self.rows.len()).rev().filter(move |&i| self.rows[i].parent == Some(parent))
        };
        let mut rest: Vec<_> = match self.rows.len() {
            1 => vec![(0, 0)],
            _ => children(0).map(|child| (child, 0)).collect(),
        };
        let mut rows = Vec::new();
        while let Some((index, depth)) = rest.pop() {
            rows.push((&self.rows[index], depth));
            rest.extend(children(index).map(|child| (child, depth + 1)));
        }
        let reach = |it: Amounts| it.guarantee.max(it.used).max(it.demand.min(it.maximum));
        let longest = rows.iter().map(|(row, _)| reach(self.amounts(row))).max().unwrap_or(0);
        (rows, longest.max(1) as f64 * 1.1)
    }

    fn name(&self, row: &QueueRow, depth: usize) -> Markup {
        let name = row.path.rsplit('.').next().unwrap_or_default();
        let page = if row.children > 0 {
            self.page.with("queue", &row.path)
        } else {
            self.applications(row)
        };
        html! {
            th scope="row" { div {
                @for _ in 0..depth.min(DEEPEST_INDENT) { i {} }
                span {
                    a href=(page) { (brief(name)) }
                    @if row.state != QueueStatus::Running { " " (badge(Tone::Warn, text::words(row.state))) }
                    @if row.children > 0 && !self.shows_children(row) { " " span.soft { "+" (text::count(row.children)) } }
                }
            } }
        }
    }

    fn shows_children(&self, row: &QueueRow) -> bool {
        self.rows
            .iter()
            .any(|it| it.parent.is_some_and(|parent| std::ptr::eq(&self.rows[parent], row)))
    }

    fn bar(&self, row: &QueueRow, scale: f64) -> Markup {
        let Amounts { guarantee, maximum, used, demand } = self.amounts(row);
        let at = |amount: i64| along(amount as f64 / scale);
        let fills = [
            ("reach", maximum),
            ("wanted", demand),
            ("borrowed", used),
            ("used", used.min(guarantee)),
        ];
        html! {
            svg.share role="img" {
                title {
                    "Uses " (self.amount(used)) ", guarantee " (self.amount(guarantee))
                    ", maximum " (self.amount(maximum)) ", demand " (self.amount(demand))
                }
                @for (class, amount) in fills {
                    // The maximum is the tallest, so that demand beyond it shows as that.
                    @let (y, height) = if class == "reach" { (1, 18) } else { (5, 10) };
                    rect class=(class) y=(y) width=(at(amount)) height=(height) rx="3" {}
                }
                line.mark x1=(at(guarantee)) x2=(at(guarantee)) y1="1" y2="19" {}
            }
        }
    }

    fn tiles(&self) -> Markup {
        let top = &self.rows[0];
        let (Amounts { guarantee, maximum, used, demand }, usage) = (self.amounts(top), &top.usage);
        html! {
            div.tiles {
                (tile("Used", self.amount(used), html! {
                    (text::counted(usage.containers, "container"))
                    @if usage.reserved_containers > 0 { ", " (text::counted(usage.reserved_containers, "node")) " held" }
                }))
                (tile("Guarantee", self.amount(guarantee), html! { "and at most " (self.amount(maximum)) }))
                (tile("Demand", self.amount(demand), html! { (text::counted(usage.pending_containers, "more container")) }))
                (tile("Applications", html! { a href=(self.applications(top)) { (text::count(top.apps.live)) } },
                    html! { (text::count(waiting(top))) " not yet started" }))
            }
        }
    }

    /// The top's path, each part of which leads to that queue.
    fn ancestry(&self) -> Markup {
        let path = &*self.rows[0].path;
        let name = |path: &str| brief(path.rsplit('.').next().unwrap_or_default());
        html! {
            @for (end, _) in path.match_indices('.') {
                a href=(self.page.with("queue", &path[..end])) { (name(&path[..end])) } " › "
            }
            (name(path))
        }
    }

    fn choices(&self, partitions: &[PartitionReport], label: &str) -> Markup {
        let types = &self.reader.settings.resource_types;
        html! {
            div.row.apart {
                @if partitions.len() > 1 {
                    nav.tabs aria-label="Partitions" {
                        @for it in partitions {
                            (tab(self.page.with("partition", &it.label), *it.label == *label, brief(partition_name(&it.label))))
                        }
                    }
                }
                nav.tabs aria-label="Resource types" {
                    @for (index, kind) in types.types.iter().enumerate() {
                        (tab(self.page.with("resource", &kind.name), index == self.index, type_name(types, index)))
                    }
                }
            }
        }
    }

    fn applications(&self, row: &QueueRow) -> Address {
        Address::new("/cluster/apps/ACCEPTED,RUNNING").with("queue", &row.path)
    }

    fn amounts(&self, row: &QueueRow) -> Amounts {
        let (index, used) = (self.index, row.usage.used[self.index]);
        let demand = used.saturating_add(row.usage.pending[index].max(0));
        Amounts { guarantee: row.guarantee[index], maximum: row.maximum[index], used, demand }
    }

    fn amount(&self, amount: i64) -> String {
        text::amount(self.index, amount)
    }
}

fn waiting(row: &QueueRow) -> u32 {
    row.apps.live.saturating_sub(row.apps.running)
}
