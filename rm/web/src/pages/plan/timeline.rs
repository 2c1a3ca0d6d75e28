//! The plan as a picture: a lane for each node and each reservation, against time.

use std::collections::BTreeMap;
use std::sync::Arc;

use maud::{Markup, html};
use ryarn_cluster::{Agreements, LAST_MS, Piece, Reservation};
use ryarn_sla::{
    AgreementId, AgreementReport, AgreementState, Booking, MachineReport, RentalState,
};

use super::agreements::deadline_ms;
use crate::WebError;
use crate::pages::parts::address::Address;
use crate::pages::parts::text;
use crate::pages::parts::widgets::{along, brief, id_link, swatch, tab};
use crate::pages::reader::Reader;

const MINUTE_MS: u64 = 60_000;
const HOUR_MS: u64 = 60 * MINUTE_MS;
const DAY_MS: u64 = 24 * HOUR_MS;
/// How far ahead it can be asked to look. By default it looks as far as anything is booked.
const RANGES: [(&str, u64); 4] =
    [("10m", 10 * MINUTE_MS), ("1h", HOUR_MS), ("24h", DAY_MS), ("7d", 7 * DAY_MS)];
const LONGEST_MS: u64 = 28 * DAY_MS;
/// The minutes between two marks of the time axis.
const TICKS: [u64; 13] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 10_080];
const MOST_TICKS: u64 = 8;
/// Of each kind.
const MOST_LANES: usize = 60;
const MOST_BARS_IN_A_LANE: usize = 100;

pub struct Timeline<'a> {
    reader: &'a Reader,
    machines: &'a [MachineReport],
    agreements: BTreeMap<AgreementId, &'a AgreementReport>,
    reservations: &'a [Arc<Reservation>],
    from_ms: u64,
    to_ms: u64,
}

impl<'a> Timeline<'a> {
    pub fn new(
        reader: &'a Reader,
        sla: Option<&'a Agreements>,
        reservations: &'a [Arc<Reservation>],
    ) -> Result<Self, WebError> {
        let (machines, agreements) = sla.map(|it| (&*it.plan, &*it.agreements)).unwrap_or_default();
        let now_ms = reader.now_ms;
        let booked = machines.iter().flat_map(|it| &it.bookings).map(|(_, it)| it.end_ms);
        let next_end = |it: &Arc<Reservation>| {
            let one_window = it.pieces(now_ms as i64, LAST_MS).take(it.allocation.len());
            one_window.last().map(|piece| piece.to_ms as u64)
        };
        let last_ms = booked.chain(reservations.iter().filter_map(next_end)).max().unwrap_or(0);
        let ahead_ms = match reader.range(&RANGES)? {
            Some(index) => RANGES[index].1,
            None => last_ms.saturating_sub(now_ms).clamp(2 * MINUTE_MS, LONGEST_MS) / 20 * 21,
        };
        let agreements = agreements.iter().map(|it| (it.agreement.id, it)).collect();
        let (from_ms, to_ms) = (now_ms.saturating_sub(ahead_ms / 8), now_ms + ahead_ms);
        Ok(Self { reader, machines, agreements, reservations, from_ms, to_ms })
    }

    pub fn range_tabs(&self) -> Markup {
        let (here, chosen) = (&self.reader.here, self.reader.here.get("range"));
        html! {
            nav.tabs aria-label="Time range" {
                (tab(here.without("range"), chosen.is_none(), "All"))
                @for (name, ms) in RANGES { (tab(here.with("range", name), chosen == Some(name), text::span(ms))) }
            }
        }
    }

    pub fn render(&self) -> Markup {
        let are_alike = |a: &MachineReport, b: &MachineReport| {
            let ids = |it: &MachineReport| Vec::from_iter(it.bookings.iter().map(|(id, _)| *id));
            (&a.node_type, a.rental, &a.fault, ids(a)) == (&b.node_type, b.rental, &b.fault, ids(b))
        };
        let groups: Vec<_> = self.machines.chunk_by(are_alike).collect();
        let shown = self.reservations.iter().filter(|it| self.pieces(it).next().is_some());
        let reservations: Vec<_> = shown.collect();
        let left_out =
            [groups.len(), reservations.len()].map(|lanes| lanes.saturating_sub(MOST_LANES));
        let legend = [
            ("used", "Running"),
            ("borrowed", "Planned"),
            ("risky", "At risk"),
            ("reach", "Paid for"),
            ("reserved", "Reserved"),
        ];
        html! {
            section.card {
                div.heading {
                    h2 { "Timeline" }
                    ul.legend { @for (class, meaning) in legend { (swatch(class, meaning)) } }
                }
                @if groups.is_empty() && reservations.is_empty() { p.empty { "Nothing is booked." } } @else {
                    div.lanes {
                        div {} (self.axis())
                        @for group in groups.iter().take(MOST_LANES) { (self.machine_lane(group)) }
                        @for it in reservations.iter().take(MOST_LANES) { (self.reservation_lane(it)) }
                    }
                }
                @if left_out != [0, 0] { p.soft { (text::counted(left_out[0] + left_out[1], "more lane")) " not shown." } }
            }
        }
    }

    fn axis(&self) -> Markup {
        let format = if self.to_ms - self.from_ms > 2 * DAY_MS { "%b %d" } else { "%H:%M" };
        let is_clear = |ms: &u64| (0.04..0.96).contains(&self.fraction(*ms));
        html! {
            svg.axis aria-hidden="true" {
                @for (index, ms) in self.ticks().filter(is_clear).enumerate() {
                    text.minor[index % 2 == 1] x=(self.x(ms)) y="12" { (text::clock(ms, format)) }
                }
            }
        }
    }

    /// Neighbours with the same bookings share a lane.
    fn machine_lane(&self, group: &[MachineReport]) -> Markup {
        let it = &group[0];
        let has_registered = it.rental.is_none_or(|state| state >= RentalState::Up);
        let label = html! {
            @if let Some(node) = it.node.as_ref().filter(|_| has_registered) { (id_link("node", node)) } @else { (brief(&it.name)) }
            @if group.len() > 1 { span.soft { " +" (text::count(group.len() - 1)) } }
            small {
                (it.node_type)
                @if let Some(state) = it.rental { ", " (text::words(state).to_lowercase()) }
                @if let Some(fault) = &it.fault { ": " span.danger { (brief(fault)) } }
            }
        };
        let bookings = it.bookings.iter().filter(|(_, it)| it.start_ms < self.to_ms);
        self.lane(label, html! {
            @if let Some(ms) = it.paid_until_ms { rect.reach x=(self.x(self.reader.now_ms)) y="3" width=(self.width(self.reader.now_ms, ms)) height="34" rx="4" {} }
            @for (id, booking) in bookings.take(MOST_BARS_IN_A_LANE) { (self.booking(*id, booking)) }
        })
    }

    /// The keyboard has the table of agreements, which leads to the same pages.
    fn booking(&self, id: AgreementId, booking: &Booking) -> Markup {
        let report = self.agreements.get(&id);
        let agreement = report.map(|it| &it.agreement);
        let is_running = agreement.map_or(booking.start_ms <= self.reader.now_ms, |it| {
            it.state == AgreementState::Running
        });
        let class = match report.and_then(|it| it.risk) {
            Some(_) => "risky",
            None if is_running => "used",
            None => "borrowed",
        };
        let end_ms = booking.end_ms.max(self.reader.now_ms);
        html! {
            a href=(Address::page_of("app", id)) tabindex="-1" {
                title {
                    (id) "\n" (text::date(booking.start_ms)) ", for " (text::span(booking.end_ms.saturating_sub(booking.start_ms)))
                    @if let Some(ms) = agreement.and_then(deadline_ms) { "\nDue by " (text::date(ms)) }
                }
                // An inner SVG cuts the text off at the bar's end.
                svg x=(self.x(booking.start_ms)) y="7" width=(self.width(booking.start_ms, end_ms)) height="26" {
                    rect class=(class) width="100%" height="100%" rx="5" {}
                    text x="7" y="17" { (id.number) @if let Some(it) = agreement { tspan.minor { " · " (text::clipped(&it.user, 40)) } } }
                }
            }
        }
    }

    /// A piece's height is its memory, as a part of the reservation's most.
    fn reservation_lane(&self, it: &Reservation) -> Markup {
        let most_mb = it.allocation.iter().map(|piece| piece.amount.memory_mb()).max().unwrap_or(0);
        let label = html! {
            span title=(it.id) { (brief(it.definition.name.as_deref().filter(|name| !name.is_empty()).unwrap_or(&it.id.to_string()))) }
            small { (text::memory(most_mb)) " for " (brief(&it.user)) span.minor { " in " (brief(&it.plan)) } }
        };
        self.lane(label, html! {
            @for piece in self.pieces(it).take(MOST_BARS_IN_A_LANE) {
                @let (from_ms, to_ms) = (piece.from_ms as u64, piece.to_ms as u64);
                @let height = (26.0 * text::fraction(piece.amount.memory_mb(), most_mb)).max(2.0).round();
                rect.reserved x=(self.x(from_ms)) y=(33.0 - height) width=(self.width(from_ms, to_ms)) height=(height) rx="3" {
                    title { (it.id) ": " (self.reader.size(&piece.amount)) "\n" (text::date(from_ms)) ", for " (text::span(to_ms - from_ms)) }
                }
            }
        })
    }

    fn lane(&self, label: Markup, bars: Markup) -> Markup {
        let rule =
            |class, ms| html! { line class=(class) x1=(self.x(ms)) x2=(self.x(ms)) y2="100%" {} };
        html! {
            div { (label) }
            div { svg.lane { @for ms in self.ticks() { (rule("grid", ms)) } (bars) (rule("mark", self.reader.now_ms)) } }
        }
    }

    fn pieces(&self, it: &'a Reservation) -> impl Iterator<Item = Piece> {
        it.pieces(self.from_ms as i64, self.to_ms as i64)
    }

    fn ticks(&self) -> impl Iterator<Item = u64> {
        let length_ms = self.to_ms - self.from_ms;
        let steps = TICKS.into_iter().map(|minutes| minutes * MINUTE_MS);
        let step_ms =
            steps.into_iter().find(|step| length_ms / step < MOST_TICKS).unwrap_or(length_ms);
        (self.from_ms.next_multiple_of(step_ms)..self.to_ms).step_by(step_ms as usize)
    }

    fn fraction(&self, ms: u64) -> f64 {
        (ms.clamp(self.from_ms, self.to_ms) - self.from_ms) as f64
            / (self.to_ms - self.from_ms) as f64
    }

    fn x(&self, ms: u64) -> String {
        along(self.fraction(ms))
    }

    /// Even a moment is wide enough to be seen.
    fn width(&self, from_ms: u64, to_ms: u64) -> String {
        along((self.fraction(to_ms) - self.fraction(from_ms)).max(0.004))
    }
}
