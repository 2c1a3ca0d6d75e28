//! The map of nodes. The more there are, the coarser it is: a square for each node, a bar for each
//! rack, or a square for each rack.

use std::collections::HashMap;
use std::sync::Arc;

use maud::{Markup, html};
use ryarn_cluster::{NodeRow, NodeState};

use super::parts::address::Address;
use super::parts::frame::Section;
use super::parts::listing::naturally;
use super::parts::text;
use super::parts::widgets::{along, brief};
use super::reader::Reader;

const MOST_SQUARES: usize = 1500;
/// Beyond this many, squares are small.
const MOST_LARGE_SQUARES: usize = 300;
const MOST_NAMED_RACKS: usize = 60;
/// A rack with more squares gets the whole width.
const MOST_IN_A_COLUMN: usize = 100;

/// Each shade's class and meaning. The first five are loads.
const SHADES: [(&str, &str); 8] = [
    ("l0", "Idle"),
    ("l1", "Under 40%"),
    ("l2", "40–70%"),
    ("l3", "70–90%"),
    ("l4", "Over 90%"),
    ("leaving", "Draining"),
    ("sick", "Unhealthy"),
    ("down", "Gone"),
];
const LEAVING: usize = 5;
const SICK: usize = 6;
const DOWN: usize = 7;

#[derive(Default)]
pub struct NodeMap {
    racks: HashMap<Arc<str>, Rack>,
    nodes: usize,
}

#[derive(Default)]
struct Rack {
    /// Only while the map has few enough to show each.
    rows: Vec<NodeRow>,
    by_shade: [usize; SHADES.len()],
    held: usize,
    /// The sum over its running nodes.
    load: f64,
}

impl NodeMap {
    pub fn add(&mut self, row: &NodeRow) {
        self.nodes += 1;
        let rack = self.racks.entry(Arc::clone(&row.rack)).or_default();
        rack.by_shade[shade(row)] += 1;
        rack.held += usize::from(row.is_held);
        rack.load += if row.state == NodeState::Running { row.load.into() } else { 0.0 };
        if self.nodes <= MOST_SQUARES {
            rack.rows.push(row.clone());
        }
    }

    pub fn render(self, reader: &Reader) -> Markup {
        let mut racks = Vec::from_iter(self.racks);
        racks.sort_unstable_by(|a, b| naturally(&a.0, &b.0));
        let legend = SHADES.into_iter().chain([("l0 held", "Held")]);
        html! {
            @if self.nodes > 0 {
                section.card aria-label="Map" {
                    div.heading {
                        h2 { (text::counted(self.nodes, "node")) " in " (text::counted(racks.len(), "rack")) }
                        ul.legend { @for (class, meaning) in legend { li.cells { a class=(class) {} (meaning) } } }
                    }
                    @if racks.len() > MOST_NAMED_RACKS { (rack_squares(&racks)) } @else {
                        div.racks.dense[self.nodes > MOST_LARGE_SQUARES] {
                            @for (name, rack) in racks { (rack.render(reader, &name, self.nodes <= MOST_SQUARES)) }
                        }
                    }
                }
            }
        }
    }
}

impl Rack {
    fn render(mut self, reader: &Reader, name: &str, shows_nodes: bool) -> Markup {
        self.rows.sort_unstable_by(|a, b| naturally(&a.address.address, &b.address.address));
        html! {
            div.large[shows_nodes && self.rows.len() > MOST_IN_A_COLUMN] {
                h3 {
                    a href=(reader.here.with("rack", name)) { (brief(name)) }
                    @if self.running() > 0 { small { (text::percent(self.mean_load())) } }
                }
                @if shows_nodes {
                    div.cells { @for row in &self.rows { (node_square(row)) } }
                } @else {
                    (self.spread())
                    small { (self.summary()) }
                }
            }
        }
    }

    /// A bar, divided as its nodes are among the shades.
    fn spread(&self) -> Markup {
        let part = |nodes: usize| along(nodes as f64 / self.nodes() as f64);
        html! {
            svg.spread aria-hidden="true" {
                @for (index, (class, meaning)) in SHADES.iter().enumerate().filter(|(i, _)| self.by_shade[*i] > 0) {
                    rect class=(class) x=(part(self.by_shade[..index].iter().sum())) width=(part(self.by_shade[index])) height="100%" {
                        title { (meaning) ": " (text::counted(self.by_shade[index], "node")) }
                    }
                }
            }
        }
    }

    fn summary(&self) -> String {
        let mut summary = text::counted(self.nodes(), "node");
        for (count, words) in
            [(self.nodes() - self.running(), "out of service"), (self.held, "held")]
        {
            if count > 0 {
                summary += &format!(", {} {words}", text::count(count));
            }
        }
        summary
    }

    fn nodes(&self) -> usize {
        self.by_shade.iter().sum()
    }

    fn running(&self) -> usize {
        self.by_shade[..LEAVING].iter().sum()
    }

    fn mean_load(&self) -> f64 {
        self.load / self.running().max(1) as f64
    }
}

/// Squares are for the pointer. The keyboard has the table, which leads to the same pages.
fn node_square(row: &NodeRow) -> Markup {
    let name = &row.address.address;
    html! {
        a.(SHADES[shade(row)].0).held[row.is_held] href=(Address::page_of("node", name)) tabindex="-1"
            title={ (name) ": " (text::words(row.state)) ", " (text::percent(row.load.into())) @if row.is_held { ", held" } } {}
    }
}

fn rack_squares(racks: &[(Arc<str>, Rack)]) -> Markup {
    let shade = |rack: &Rack| match rack.running() {
        0 if rack.by_shade[DOWN] == rack.nodes() => DOWN,
        running if running * 10 <= rack.nodes() * 9 => SICK,
        _ => load_shade(rack.mean_load()),
    };
    html! {
        div.dense[racks.len() > MOST_LARGE_SQUARES] { div.cells {
            @for (name, rack) in racks.iter().take(MOST_SQUARES) {
                a.(SHADES[shade(rack)].0).held[rack.held > 0] href=(Address::new(Section::NODES.path).with("rack", name)) tabindex="-1"
                    title={ (text::clipped(name, 100)) ": " (text::percent(rack.mean_load())) ", " (rack.summary()) } {}
            }
        } }
        p { small {
            "Each square is a rack. One is unhealthy when a tenth of its nodes are out of service."
            @if racks.len() > MOST_SQUARES { " These are the first " (text::count(MOST_SQUARES)) "; search for the others." }
        } }
    }
}

fn shade(row: &NodeRow) -> usize {
    match row.state {
        NodeState::Running => load_shade(row.load.into()),
        NodeState::Unhealthy => SICK,
        NodeState::Decommissioning => LEAVING,
        _ => DOWN,
    }
}

fn load_shade(load: f64) -> usize {
    [0.0, 0.4, 0.7, 0.9].into_iter().filter(|&bound| load > bound).count()
}
