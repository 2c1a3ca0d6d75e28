//! What a report says in words, for the terminal and for the page.

use std::collections::BTreeMap;

use ryarn_bench::report::{figure, whole};

use super::{ApplicationResult, Ending, Outcome, RUNNING, Report, Run};

/// The most kinds of trouble that are spelt out for a run.
const MOST_TROUBLES: usize = 20;

impl Report {
    /// What was played, as labels and texts.
    pub(super) fn summary(&self) -> Vec<(&'static str, String)> {
        let setup = &self.setup;
        let (applications, gb) =
            (whole(setup.applications as u64), setup.memory_mb as f64 / 1024.0);
        let (nodes, vcores) = (whole(setup.nodes as u64), whole(setup.vcores));
        let mut lines = vec![
            ("Workload", format!("{} (applications: {applications})", setup.workload)),
            ("Nodes", format!("{nodes}, with {} GB and {vcores} vcores in all", figure(gb))),
        ];
        for run in &self.runs {
            lines.extend([(run.configuration.name, run.source()), ("", run.ending())]);
        }
        lines
    }

    /// The applications that did not finish, the notices and the notes, as sentences.
    pub(super) fn findings(&self) -> Vec<String> {
        let mut findings: Vec<_> = self.runs.iter().flat_map(Run::troubles).collect();
        for run in &self.runs {
            for notice in &run.configuration.notices {
                let have_it =
                    self.runs.iter().filter(|it| it.configuration.notices.contains(notice));
                let names: Vec<_> = have_it.map(|it| it.configuration.name).collect();
                if names[0] == run.configuration.name {
                    findings.push(format!("{}: {notice}", names.join(" and ")));
                }
            }
        }
        findings.extend(self.notes.iter().map(|note| format!("Note: {note}.")));
        findings
    }
}

impl Run {
    fn source(&self) -> String {
        let about = &self.configuration;
        let directory = about.directory.as_deref().unwrap_or("the built-in defaults");
        let overrides: String = about.overrides.iter().map(|pair| format!(", {pair}")).collect();
        format!("{directory} ({} scheduler){overrides}", about.scheduler)
    }

    fn ending(&self) -> String {
        let (result, time) = (&self.result, span(self.result.seconds));
        let ending = match result.ending {
            Ending::Finished => format!("the last application ended after {time}"),
            Ending::Duration => format!("the duration was over after {time}"),
            Ending::Stalled => format!("no application got any further after {time}"),
            Ending::Limit => format!("stopped after {time}, at the limit of a run"),
        };
        match result.measured_from_s > 0.0 {
            true => format!("{ending}; the first {} are left out", span(result.measured_from_s)),
            false if result.ended_in_warm_up => {
                format!("{ending}; that was in the warm-up, which the figures include")
            }
            false => ending,
        }
    }

    /// A line for each outcome in each queue, with the first reason. Those that were merely
    /// running at the end are left to the table.
    fn troubles(&self) -> Vec<String> {
        let mut groups: BTreeMap<_, Vec<&ApplicationResult>> = BTreeMap::new();
        let is_troubled =
            |it: &&ApplicationResult| it.reason.as_ref().is_some_and(|why| why != RUNNING);
        for it in self.result.applications.iter().filter(is_troubled) {
            let queue = if it.outcome == Outcome::NotDue { "" } else { &it.queue };
            groups.entry((it.outcome, queue)).or_default().push(it);
        }
        let name = self.configuration.name;
        let line = |(&(outcome, queue), alike): (&(Outcome, &str), &Vec<&ApplicationResult>)| {
            let what = match outcome {
                Outcome::Rejected => format!("rejected in {queue}"),
                Outcome::Failed => format!("failed in {queue}"),
                Outcome::NotDue => "not submitted".into(),
                _ => format!("left waiting in {queue}"),
            };
            let such_as = if alike.len() > 1 { ", such as" } else { "," };
            let (count, reason) = (whole(alike.len() as u64), alike[0].reason.as_deref());
            format!("{name}: {count} {what}{such_as} {:?}: {}", alike[0].name, reason.unwrap_or(""))
        };
        let mut lines: Vec<_> = groups.iter().take(MOST_TROUBLES).map(line).collect();
        let others: usize = groups.values().skip(MOST_TROUBLES).map(Vec::len).sum();
        if others > 0 {
            lines.push(format!("{name}: {others} more did not finish; --json has every reason"));
        }
        lines
    }
}

/// The unit that suits a time, with its length in seconds.
pub(super) fn unit_for(seconds: f64) -> (&'static str, f64) {
    match seconds {
        ..300.0 => ("seconds", 1.0),
        ..18_000.0 => ("minutes", 60.0),
        _ => ("hours", 3600.0),
    }
}

fn span(seconds: f64) -> String {
    let (unit, length) = unit_for(seconds);
    format!("{} {unit}", figure(seconds / length))
}
