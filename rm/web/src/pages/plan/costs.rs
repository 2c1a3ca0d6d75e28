//! What users have been charged, and what nodes have cost.

use std::cmp::Reverse;

use maud::{Markup, html};
use ryarn_sla::{Account, NodeTypeReport};

use crate::pages::parts::text;
use crate::pages::parts::widgets::{brief, meter};

const USERS_SHOWN: usize = 20;

/// Those who have been charged most.
pub fn by_user(accounts: &[Account]) -> Markup {
    let mut accounts = Vec::from_iter(accounts);
    accounts.sort_by_key(|it| Reverse(it.charge_micros));
    let most = accounts.first().map_or(0, |it| it.charge_micros) as f64;
    html! {
        section.card {
            h2 { "Cost per user" }
            @if accounts.is_empty() { p.empty { "No agreement has ended." } } @else {
                table {
                    thead { tr { th { "User" } th { "Charged" } th.number { "Penalties" } } }
                    tbody { @for it in accounts.iter().take(USERS_SHOWN) {
                        tr {
                            th scope="row" {
                                (brief(&it.user))
                                small { (text::count(it.succeeded)) " kept, " (text::count(it.failed)) " failed, " (text::count(it.rejected)) " rejected" }
                            }
                            td { (text::money(it.charge_micros)) (meter(it.charge_micros as f64 / most)) }
                            td.number { (text::money(it.penalty_micros)) }
                        }
                    } }
                }
            }
            @if accounts.len() > USERS_SHOWN {
                p.soft { "And " (text::counted(accounts.len() - USERS_SHOWN, "user")) " who have been charged less." }
            }
        }
    }
}

pub fn by_node_type(types: &[NodeTypeReport]) -> Markup {
    html! {
        section.card {
            h2 { "Node types" }
            table {
                thead { tr { th { "Type" } th.number { "Nodes" } th.number.minor { "Per hour" } th.number { "Cost" } } }
                tbody { @for NodeTypeReport { node_type, nodes, bill } in types {
                    tr {
                        th scope="row" {
                            (node_type.name)
                            small { @if let Some(terms) = node_type.renting { "Rented, up to " (text::count(terms.max_nodes)) } @else { "Owned" } }
                        }
                        td.number { (text::count(nodes)) }
                        td.number.minor { (text::money(node_type.price_per_hour_micros)) }
                        td.number { (text::money(bill.cost_micros)) small { "for " (text::span(bill.node_ms)) } }
                    }
                } }
            }
        }
    }
}
