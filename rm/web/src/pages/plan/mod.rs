//! What has been promised: agreements and advance reservations, and what they cost.

mod agreements;
mod costs;
mod timeline;

use std::sync::Arc;

use maud::{Markup, html};
use ryarn_cluster::{Agreements, GetAgreements, LAST_MS, ListReservations, Reservation};
use ryarn_conf::Settings;
use ryarn_sla::Account;

pub use self::agreements::card as agreement_card;
use self::timeline::Timeline;
use super::parts::frame::{Section, View};
use super::parts::text;
use super::parts::widgets::tile;
use super::reader::Reader;
use crate::WebError;

/// Whether anything can be promised.
pub fn is_enabled(settings: &Settings) -> bool {
    settings.sla.is_some() || settings.scheduler.reservations.is_some()
}

pub async fn show(reader: Reader) -> Result<View, WebError> {
    if !is_enabled(&reader.settings) {
        return Ok(Section::PLAN.view(html! {
            h1 { "Plan" }
            p.card {
                "Nothing can be promised. See " code { "ryarn.sla.enabled" } " and "
                code { "yarn.resourcemanager.reservation-system.enable" } "."
            }
        }));
    }
    let sla = reader.ask(GetAgreements { only: None }).await?;
    let coming =
        ListReservations { queue: None, id: None, from_ms: reader.now_ms as i64, to_ms: LAST_MS };
    let reservations = match reader.settings.scheduler.reservations {
        Some(_) => Some(reader.ask_about_queues(coming).await?),
        None => None,
    };
    let timeline =
        Timeline::new(&reader, sla.as_deref(), reservations.as_deref().unwrap_or_default())?;
    Ok(Section::PLAN.view(html! {
        div.heading { h1 { "Plan" } (timeline.range_tabs()) }
        (tiles(sla.as_deref(), reservations.as_deref(), reader.now_ms))
        @if let Some(sla) = &sla { (agreements::at_risk(&sla.agreements)) }
        (timeline.render())
        @if let Some(sla) = &sla {
            div.columns { (costs::by_user(&sla.accounts)) (costs::by_node_type(&sla.node_types)) }
            (agreements::table(&reader, &sla.agreements)?)
        }
    }))
}

fn tiles(
    sla: Option<&Agreements>,
    reservations: Option<&[Arc<Reservation>]>,
    now_ms: u64,
) -> Markup {
    html! {
        div.tiles {
            @if let Some(Agreements { agreements, accounts, node_types, .. }) = sla {
                @let open = agreements.iter().filter(|it| agreements::is_open(&it.agreement)).count();
                @let at_risk = agreements.iter().filter(|it| it.risk.is_some()).count();
                @let sum = |of: fn(&Account) -> u64| accounts.iter().map(of).sum::<u64>();
                (tile("Open agreements", text::count(open), html! { (text::count(at_risk)) " at risk" }))
                (tile("Kept", text::count(sum(|it| it.succeeded)), html! {
                    (text::count(sum(|it| it.violated))) " broken, " (text::count(sum(|it| it.rejected))) " rejected"
                }))
                (tile("Charged", text::money(sum(|it| it.charge_micros)), html! { (text::money(sum(|it| it.penalty_micros))) " owed in penalties" }))
                (tile("Nodes have cost", text::money(node_types.iter().map(|it| it.bill.cost_micros).sum()), "so far"))
            }
            @if let Some(all) = reservations {
                @let in_force = all.iter().filter(|it| !it.amount_at(now_ms as i64).is_zero()).count();
                (tile("Reservations", text::count(all.len()), html! { (text::count(in_force)) " in force" }))
            }
        }
    }
}
