//! Quotes, agreements, their plan and their costs, under `/sla`. YARN has nothing like them.

use axum::routing::{MethodRouter, get};
use ryarn_cluster::{Agreements, GetAgreements, GetQuote};
use ryarn_conf::Money;
use ryarn_server::Rules;
use ryarn_sla::{Account, AgreementReport, Booking, MachineReport, NodeTypeReport, Offer, Terms};

use super::{Doc, Reply, Rest, RestError, Root, ids};
use crate::Site;

/// These routes, by their paths below the base.
pub(super) fn table() -> [(&'static str, MethodRouter<Site>); 5] {
    [
        ("/sla/quote", get(quote)),
        ("/sla/agreements", get(agreements)),
        ("/sla/agreements/{id}", get(agreement)),
        ("/sla/plan", get(plan)),
        ("/sla/costs", get(costs)),
    ]
}

/// Its parameters are the tags without `sla.`.
async fn quote(rest: Rest) -> Reply {
    let tags = Terms::NAMES
        .iter()
        .filter_map(|name| rest.text(name).map(|value| format!("sla.{name}={value}")));
    let call = GetQuote { tags: tags.collect() };
    let (terms, offers, reason) =
        match *rest.ask(Rules::Queues, call).await?.ok_or_else(disabled)? {
            Ok(quote) => (quote.terms, vec![quote.offer], None),
            Err(refusal) => match refusal.terms {
                Some(terms) => (terms, refusal.alternatives, Some(refusal.reason)),
                None => return Err(RestError::bad_request(refusal.reason)),
            },
        };
    Ok(rest.format.reply(Root::Wrapped("quote"), |doc| {
        describe_terms(doc, &terms);
        doc.field("feasible", reason.is_none()).field("reason", &reason);
        doc.list("offer", &offers, describe_offer);
    }))
}

async fn agreements(rest: Rest) -> Reply {
    let (all, states) = (ask(&rest, GetAgreements::default()).await?, rest.items("states"));
    let wanted = all.agreements.iter().filter(|AgreementReport { agreement, .. }| {
        let is_state = |state: &&str| state.eq_ignore_ascii_case(agreement.state.name());
        (states.is_empty() || states.iter().any(is_state))
            && rest.text("user").is_none_or(|user| user == agreement.user)
    });
    Ok(rest.format.reply(Root::Wrapped("agreements"), |doc| {
        doc.list("agreement", wanted, describe_agreement);
    }))
}

async fn agreement(rest: Rest) -> Reply {
    let id = ids::application(rest.path("id"))?;
    let all = ask(&rest, GetAgreements { only: Some(id) }).await?;
    let missing = || RestError::not_found(format!("{id} has no agreement that this user may see"));
    let report = all.agreements.first().ok_or_else(missing)?;
    Ok(rest.format.reply(Root::Wrapped("agreement"), |doc| describe_agreement(doc, report)))
}

async fn plan(rest: Rest) -> Reply {
    let all = ask(&rest, GetAgreements::default()).await?;
    Ok(rest.format.reply(Root::Wrapped("plan"), |doc| {
        doc.field("time", all.now_ms).list("machine", &all.plan, describe_machine);
    }))
}

async fn costs(rest: Rest) -> Reply {
    let all = ask(&rest, GetAgreements::default()).await?;
    Ok(rest.format.reply(Root::Wrapped("costs"), |doc| {
        doc.list("user", &all.accounts, describe_account);
        doc.list("nodeType", &all.node_types, describe_node_type);
    }))
}

async fn ask(rest: &Rest, call: GetAgreements) -> Result<Box<Agreements>, RestError> {
    rest.ask(Rules::Applications, call).await?.ok_or_else(disabled)
}

fn disabled() -> RestError {
    RestError::not_found("there are no agreements: ryarn.sla.enabled is not true")
}

fn describe_terms(doc: &mut Doc, terms: &Terms) {
    doc.field("kind", &terms.kind)
        .field("data", &terms.data_set)
        .field("deadline", terms.deadline_ms)
        .field("budget", terms.budget_micros.map(units));
}

fn describe_offer(doc: &mut Doc, offer: &Offer) {
    doc.field("nodeType", &offer.node_type)
        .field("nodes", offer.nodes)
        .field("startTime", offer.start_ms)
        .field("endTime", offer.end_ms)
        .field("price", units(offer.price_micros));
}

fn describe_agreement(doc: &mut Doc, AgreementReport { agreement, risk }: &AgreementReport) {
    doc.field("id", agreement.id.to_string())
        .field("user", &agreement.user)
        .field("state", agreement.state.name());
    agreement.terms.iter().for_each(|terms| describe_terms(doc, terms));
    doc.field("submitTime", agreement.submit_ms)
        .field("startTime", agreement.start_ms)
        .field("endTime", agreement.end_ms)
        .field("price", units(agreement.price_micros))
        .field("charge", units(agreement.charge_micros))
        .field("penalty", units(agreement.penalty_micros))
        .field("violated", agreement.is_violated)
        .field("risk", risk.map(|risk| risk.to_string()))
        .field("reason", Some(&agreement.reason).filter(|reason| !reason.is_empty()));
    if let Some(booking) = &agreement.booking {
        doc.object("booking", |doc| {
            doc.field("nodeType", &booking.node_type).values("machines", &booking.machines);
            describe_span(doc, booking);
        });
    }
}

fn describe_span(doc: &mut Doc, booking: &Booking) {
    doc.field("startTime", booking.start_ms)
        .field("endTime", booking.end_ms)
        .field("firm", booking.is_firm);
}

fn describe_machine(doc: &mut Doc, machine: &MachineReport) {
    doc.field("name", &machine.name)
        .field("nodeType", &machine.node_type)
        .field("node", &machine.node)
        .field("state", machine.rental.map_or("OWNED", |state| state.name()))
        .field("paidUntil", machine.paid_until_ms)
        .field("fault", &machine.fault)
        .list("booking", &machine.bookings, |doc, (id, booking)| {
            describe_span(doc.field("id", id.to_string()), booking)
        });
}

fn describe_account(doc: &mut Doc, account: &Account) {
    doc.field("name", &account.user)
        .field("rejected", account.rejected)
        .field("succeeded", account.succeeded)
        .field("failed", account.failed)
        .field("violated", account.violated)
        .field("charges", units(account.charge_micros))
        .field("penalties", units(account.penalty_micros));
}

fn describe_node_type(doc: &mut Doc, NodeTypeReport { node_type, nodes, bill }: &NodeTypeReport) {
    doc.field("name", &node_type.name)
        .field("pricePerHour", units(node_type.price_per_hour_micros))
        .field("nodes", nodes)
        .field("nodesRented", bill.nodes_rented)
        .field("nodeSeconds", bill.node_ms / 1000)
        .field("cost", units(bill.cost_micros));
}

fn units(micros: u64) -> f64 {
    Money(micros).units()
}
