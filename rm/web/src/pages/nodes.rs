//! The nodes: a map, and a list.

use maud::{Markup, html};
use ryarn_cluster::{NodeRow, NodeState, ScanNodes};
use ryarn_conf::{MEMORY, VCORES};

use super::node_map::NodeMap;
use super::parts::filters::{self, Search};
use super::parts::frame::{Section, View};
use super::parts::listing::{Column, Listing, naturally};
use super::parts::text;
use super::parts::widgets::{Tone, badge, brief, id_link, use_of};
use super::reader::Reader;
use crate::WebError;
use crate::states::NODE_STATES;

/// The parameter for a partition, as stock's pages call it.
pub const LABEL: &str = "node.label";

#[rustfmt::skip]
const COLUMNS: [Column<NodeRow>; 7] = [
    Column { title: "Node", class: "", sort: "node", compare: |a, b| naturally(&a.address.address, &b.address.address) },
    Column { title: "Rack", class: "minor", sort: "rack", compare: |a, b| naturally(&a.rack, &b.rack) },
    Column { title: "Label", class: "extra", sort: "label", compare: |a, b| a.label.cmp(&b.label) },
    Column { title: "State", class: "", sort: "-state", compare: |a, b| (a.state as u8, a.is_held).cmp(&(b.state as u8, b.is_held)) },
    Column { title: "Memory", class: "", sort: "-memory", compare: |a, b| a.used_mb.cmp(&b.used_mb) },
    Column { title: "Vcores", class: "minor", sort: "-vcores", compare: |a, b| a.used_vcores.cmp(&b.used_vcores) },
    Column { title: "Containers", class: "number minor", sort: "-containers", compare: |a, b| a.containers.cmp(&b.containers) },
];

pub async fn show(reader: Reader) -> Result<View, WebError> {
    let here = &reader.here;
    let states = filters::states(&reader.subject, &NODE_STATES)?;
    let (rack, label) = (here.get("rack"), here.get(LABEL).filter(|&label| label != "*"));
    let (mut listing, mut search) = (Listing::new(here, &COLUMNS, 0)?, Search::new(here));
    let (mut map, mut counts) = (NodeMap::default(), [0_usize; NODE_STATES.len()]);
    let take = |row: NodeRow| {
        let own_label = row.label.as_deref().unwrap_or_default();
        let is_found = rack.is_none_or(|rack| *row.rack == *rack)
            && label.is_none_or(|label| label == own_label)
            && search.finds(format_args!("{} {} {own_label}", row.address.address, row.rack));
        counts[row.state as usize] += usize::from(is_found);
        if is_found && states.as_ref().is_none_or(|states| states.contains(&row.state)) {
            map.add(&row);
            listing.add(row);
        }
    };
    reader.scan(|from| ScanNodes { from }, take).await?;
    Ok(Section::NODES.view(html! {
        div.heading { h1 { "Nodes" } (Search::form(here, "Search nodes", "Host, rack or label")) }
        div.row {
            (filters::state_tabs(here, Section::NODES, &NODE_STATES, states.as_deref(), |state| counts[state as usize]))
            (filters::in_force(here, &[("rack", "Rack"), (LABEL, "Label")]))
        }
        (map.render(&reader))
        section.card { (listing.render("No nodes.", |row| cells(&reader, row))) }
    }))
}

pub fn state_badges(state: NodeState, is_held: bool) -> Markup {
    let tone = match state {
        NodeState::Running => Tone::Good,
        NodeState::Unhealthy | NodeState::Lost => Tone::Bad,
        NodeState::Decommissioning => Tone::Warn,
        _ => Tone::Plain,
    };
    html! { (badge(tone, text::words(state))) @if is_held { " " (badge(Tone::Held, "Held")) } }
}

fn cells(reader: &Reader, row: &NodeRow) -> [Markup; COLUMNS.len()] {
    let here = &reader.here;
    [
        id_link("node", &row.address.address),
        html! { a href=(here.with("rack", &row.rack)) { (brief(&row.rack)) } },
        html! { @if let Some(label) = &row.label { a href=(here.with(LABEL, label)) { (brief(label)) } } },
        state_badges(row.state, row.is_held),
        use_of(MEMORY, row.used_mb, row.total_mb),
        use_of(VCORES, row.used_vcores, row.total_vcores),
        html! { (text::count(row.containers)) },
    ]
}
