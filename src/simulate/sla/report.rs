//! The results as a table, as JSON and as a page.

use ryarn_bench::report::{Axis, Plot, plain_page};
use ryarn_conf::Money;
use serde_json::{Value, json};

use super::workload::MINUTE_MS;
use super::world::Outcome;
use super::{Args, Row};

pub const HEADING: [&str; 9] = [
    "Delay, min",
    "Accepted, %",
    "Violations",
    "Cost",
    "Saving, %",
    "Ceiling, %",
    "Nodes rented",
    "Response, min",
    "Solve, ms",
];
const WIDTHS: [usize; 9] = [10, 12, 11, 16, 10, 11, 13, 14, 10];

pub fn setup(args: &Args) -> String {
    format!(
        "{} tasks, {} tight, summed over {} seeds. A pair is the ILP planner / the greedy one.",
        args.tasks,
        if args.tight { "all" } else { "half" },
        args.seeds
    )
}

pub fn line(cells: &[impl AsRef<str>]) -> String {
    let cell = |(cell, width): (&str, usize)| format!("{cell:>width$}");
    cells.iter().map(AsRef::as_ref).zip(WIDTHS).map(cell).collect::<Vec<_>>().join(" ")
}

pub fn page(args: &Args, rows: &[Row]) -> String {
    let line = |value: &dyn Fn(&Row) -> f64| {
        rows.iter().map(|it| (it.delay_min as f64, value(it))).collect()
    };
    let plot =
        |title, lines| Plot { title, lines, x: Axis::Named("delay, minutes"), logarithmic: false };
    let both = |title, value: fn(&Outcome) -> f64| {
        plot(
            title,
            vec![
                ("ILP", line(&|row| value(&row.ilp))),
                ("greedy", line(&|row| value(&row.greedy))),
            ],
        )
    };
    let plots = [
        both("Cost", cost),
        plot(
            "Saving over greedy, %",
            vec![("ILP", line(&Row::saving_percent)), ("ceiling", line(&Row::ceiling_percent))],
        ),
        both("Accepted, %", accepted_percent),
        both("Mean response time, minutes", response_min),
    ];
    let table = [HEADING.map(String::from)].into_iter().chain(rows.iter().map(Row::cells));
    plain_page("ryarn simulate sla", &setup(args), &table.map(Vec::from).collect(), &plots)
}

impl Row {
    pub fn cells(&self) -> [String; 9] {
        let pair = |decimals: usize, value: fn(&Outcome) -> f64| {
            format!("{:.decimals$} / {:.decimals$}", value(&self.ilp), value(&self.greedy))
        };
        let solve = self.ilp.solving / self.ilp.solves.max(1);
        [
            self.delay_min.to_string(),
            pair(1, accepted_percent),
            pair(0, |outcome| outcome.violations as f64),
            pair(2, cost),
            format!("{:.1}", self.saving_percent()),
            format!("{:.1}", self.ceiling_percent()),
            pair(0, |outcome| outcome.nodes_rented as f64),
            pair(1, response_min),
            format!("{:.1}", 1000.0 * solve.as_secs_f64()),
        ]
    }

    pub fn json(&self) -> Value {
        json!({
            "tasks": self.ilp.tasks,
            "accepted": self.ilp.accepted,
            "violations": self.ilp.violations,
            "cost": cost(&self.ilp),
            "greedy_cost": cost(&self.greedy),
        })
    }

    fn saving_percent(&self) -> f64 {
        self.percent_below_greedy(self.ilp.cost_micros)
    }

    /// No planner can save more.
    fn ceiling_percent(&self) -> f64 {
        self.percent_below_greedy(self.greedy.floor_micros)
    }

    fn percent_below_greedy(&self, micros: u64) -> f64 {
        let greedy = self.greedy.cost_micros as f64;
        100.0 * (greedy - micros as f64) / greedy.max(1.0)
    }
}

fn cost(outcome: &Outcome) -> f64 {
    Money(outcome.cost_micros).units()
}

fn accepted_percent(outcome: &Outcome) -> f64 {
    100.0 * outcome.accepted as f64 / outcome.tasks as f64
}

fn response_min(outcome: &Outcome) -> f64 {
    outcome.response_ms as f64 / (outcome.accepted.max(1) * MINUTE_MS) as f64
}
