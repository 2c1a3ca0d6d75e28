//! Agreements: their list, those at risk, and one on its application's page.

use maud::{Markup, html};
use ryarn_cluster::{ApplicationId, GetAgreements};
use ryarn_sla::{Agreement, AgreementReport, AgreementState};

use crate::WebError;
use crate::pages::parts::frame::Section;
use crate::pages::parts::listing::{Column, Listing, naturally};
use crate::pages::parts::text;
use crate::pages::parts::widgets::{Tone, badge, brief, fact, id_link};
use crate::pages::reader::Reader;

const RISKS_SHOWN: usize = 10;

#[rustfmt::skip]
const COLUMNS: [Column<AgreementReport>; 6] = [
    Column { title: "Application", class: "", sort: "-id", compare: |a, b| a.agreement.id.cmp(&b.agreement.id) },
    Column { title: "User", class: "minor", sort: "user", compare: |a, b| naturally(&a.agreement.user, &b.agreement.user) },
    Column { title: "State", class: "", sort: "state", compare: |a, b| (a.agreement.state as u8).cmp(&(b.agreement.state as u8)) },
    Column { title: "Nodes", class: "extra", sort: "-nodes", compare: |a, b| nodes(&a.agreement).cmp(&nodes(&b.agreement)) },
    Column { title: "Deadline", class: "number minor", sort: "deadline", compare: |a, b| deadline_ms(&a.agreement).cmp(&deadline_ms(&b.agreement)) },
    Column { title: "Price", class: "number", sort: "-price", compare: |a, b| a.agreement.price_micros.cmp(&b.agreement.price_micros) },
];

pub fn table(reader: &Reader, reports: &[AgreementReport]) -> Result<Markup, WebError> {
    let mut listing = Listing::new(&reader.here, &COLUMNS, 0)?;
    reports.iter().for_each(|report| listing.add(report.clone()));
    let cells = |report: &AgreementReport| {
        let it = &report.agreement;
        [
            html! { (id_link("app", it.id)) @if let Some(terms) = &it.terms { small { (brief(&terms.kind)) } } },
            brief(&it.user),
            state_badge(report),
            html! { @if let Some(booking) = &it.booking { (text::count(nodes(it))) " × " (booking.node_type) } },
            html! { @if let Some(ms) = deadline_ms(it) { (reader.relative(ms)) } },
            html! {
                @if it.state != AgreementState::Rejected { (text::money(it.price_micros)) }
                @if it.charge_micros > 0 { small { (text::money(it.charge_micros)) " charged" } }
            },
        ]
    };
    Ok(html! { section.card { h2 { "Agreements" } (listing.render("No agreements.", cells)) } })
}

/// The most urgent first.
pub fn at_risk(reports: &[AgreementReport]) -> Markup {
    let mut risks: Vec<_> =
        reports.iter().filter_map(|it| Some((&it.agreement, it.risk?))).collect();
    risks.sort_by_key(|(agreement, _)| deadline_ms(agreement));
    html! {
        @if !risks.is_empty() {
            section.card.notice.bad {
                h2 { "At risk" }
                ul.reasons { @for (it, risk) in risks.iter().take(RISKS_SHOWN) {
                    li { p {
                        (id_link("app", it.id)) " of " (brief(&it.user)) ", due by "
                        (text::date(deadline_ms(it).unwrap_or_default())) ": " (risk) "."
                    } }
                } }
                @if risks.len() > RISKS_SHOWN { p.soft { "And " (text::count(risks.len() - RISKS_SHOWN)) " more." } }
            }
        }
    }
}

/// An application's agreement, if it has one that the reader may see.
pub async fn card(reader: &Reader, id: ApplicationId) -> Result<Markup, WebError> {
    let sla = reader.ask(GetAgreements { only: Some(id) }).await?;
    let Some(report) = sla.as_ref().and_then(|sla| sla.agreements.first()) else {
        return Ok(html! {});
    };
    let it = &report.agreement;
    Ok(html! {
        section.card {
            div.heading { h2 { "Agreement" } a href=(Section::PLAN.path) { "The plan" } }
            dl.facts {
                (fact("State", html! { (state_badge(report)) @if let Some(risk) = report.risk { " " (risk) } }))
                @if !it.reason.is_empty() { (fact("Reason", html! { bdi { (it.reason) } })) }
                @if let Some(terms) = &it.terms {
                    (fact("Job kind", html! { (brief(&terms.kind)) @if let Some(data) = &terms.data_set { ", on " (brief(data)) } }))
                    (fact("Deadline", reader.when(terms.deadline_ms)))
                    @if let Some(budget) = terms.budget_micros { (fact("Budget", text::money(budget))) }
                }
                @if it.state != AgreementState::Rejected {
                    (fact("Price", html! { "At most " (text::money(it.price_micros)) "; " (text::money(it.charge_micros)) " charged" }))
                }
                @if it.penalty_micros > 0 { (fact("Penalty", text::money(it.penalty_micros))) }
                @if let Some(booking) = &it.booking {
                    (fact("Nodes", html! { (text::count(nodes(it))) " × " (booking.node_type) ", for " (text::span(booking.end_ms.saturating_sub(booking.start_ms))) }))
                    (fact("Start", reader.when(booking.start_ms)))
                }
            }
        }
    })
}

pub fn is_open(agreement: &Agreement) -> bool {
    use AgreementState::*;
    matches!(agreement.state, Submitted | Accepted | Waiting | Running)
}

pub fn deadline_ms(agreement: &Agreement) -> Option<u64> {
    agreement.terms.as_ref().map(|terms| terms.deadline_ms)
}

fn nodes(agreement: &Agreement) -> usize {
    agreement.booking.as_ref().map_or(0, |booking| booking.machines.len())
}

fn state_badge(AgreementReport { agreement, risk }: &AgreementReport) -> Markup {
    let tone = match agreement.state {
        AgreementState::Submitted | AgreementState::Accepted | AgreementState::Waiting => {
            Tone::Warn
        }
        AgreementState::Running => Tone::Busy,
        AgreementState::Succeeded => Tone::Good,
        AgreementState::Failed => Tone::Bad,
        AgreementState::Rejected => Tone::Plain,
    };
    html! {
        @if agreement.is_violated { (badge(Tone::Bad, "Broken")) } @else { (badge(tone, text::words(agreement.state))) }
        @if risk.is_some() { " " (badge(Tone::Bad, "At risk")) }
    }
}
