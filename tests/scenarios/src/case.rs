//! A scenario with its recorded outcome, as text and in comparison.

use anyhow::{Context, Result, bail, ensure};
use similar::{ChangeTag, TextDiff};

use crate::Scenario;
use crate::parse::{is_outcome, parse};

/// A scenario, and what came of each step on the stock ResourceManager.
#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub scenario: Scenario,
    /// One for each step.
    pub outcomes: Vec<Outcome>,
    /// Whether there is a record, and it is of this very scenario.
    pub is_recorded: bool,
    lines: Vec<String>,
    /// The index of each step's line.
    step_lines: Vec<usize>,
}

/// What a step gives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The `>` lines.
    pub stock: Vec<String>,
    /// A `tie:` or `differs:` line, which says why ryarn gives something else.
    pub reason: Option<String>,
    /// The `<` lines: all that ryarn gives, if there is a reason.
    pub ryarn: Vec<String>,
}

/// Whose outcome is expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Stock,
    /// Stock's, but for the listed ties and differences.
    Ryarn,
}

impl Case {
    /// Reads a scenario, with the outcomes that stand under its steps.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let (scenario, step_lines) = parse(text).with_context(|| name.to_owned())?;
        let lines: Vec<String> = text.lines().map(|line| line.trim_end().to_owned()).collect();
        let mut outcomes = vec![Outcome::default(); step_lines.len()];
        for (index, line) in lines.iter().enumerate().filter(|(_, line)| is_outcome(line)) {
            let step = step_lines
                .iter()
                .rposition(|&at| at < index)
                .context("an outcome comes before `start`");
            step.and_then(|step| outcomes[step].add(line))
                .with_context(|| format!("{name}: line {}", index + 1))?;
        }
        let is_recorded = outcomes.iter().any(|outcome| !outcome.stock.is_empty());
        Ok(Self { name: name.to_owned(), scenario, outcomes, is_recorded, lines, step_lines })
    }

    /// The scenario, with the outcomes under its steps.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (index, line) in self.lines.iter().enumerate().filter(|(_, line)| !is_outcome(line)) {
            text += &format!("{line}\n");
            if let Ok(step) = self.step_lines.binary_search(&index) {
                text += &self.outcomes[step].text();
            }
        }
        text
    }

    /// The line of a step.
    pub fn step_text(&self, step: usize) -> &str {
        &self.lines[self.step_lines[step]]
    }

    /// Takes what [`play`](crate::play) gave on stock as the record. Listed differences stay.
    pub fn record(&mut self, played: Vec<Vec<String>>) {
        for (outcome, lines) in self.outcomes.iter_mut().zip(played) {
            outcome.stock = lines;
        }
        self.is_recorded = true;
    }

    /// Compares what [`play`](crate::play) gave with the record. The error shows the first step
    /// that differs, since later ones mostly follow from it.
    pub fn compare(&self, played: &[Vec<String>], side: Side) -> Result<(), String> {
        let mut differing =
            (0..played.len()).filter(|&step| !self.outcomes[step].admits(&played[step], side));
        let Some(step) = differing.next() else {
            return Ok(());
        };
        let [expected, played] = [self.outcomes[step].expected(side), &played[step]]
            .map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
        let mut report = format!("step {}, `{}`", step + 1, self.step_text(step));
        match differing.count() {
            0 => {}
            more => report += &format!(" (and {more} more)"),
        }
        for change in TextDiff::from_slices(&expected, &played).iter_all_changes() {
            match change.tag() {
                ChangeTag::Delete => report += &format!("\n  recorded {}", change.value()),
                ChangeTag::Insert => report += &format!("\n  played   {}", change.value()),
                ChangeTag::Equal => {}
            }
        }
        Err(report)
    }

    /// The outcomes alone, each under its step's number and line.
    pub(crate) fn brief(&self) -> String {
        let mut text = format!("== {} {}\n", self.name, self.fingerprint());
        for (step, outcome) in self.outcomes.iter().enumerate() {
            if *outcome != Outcome::default() {
                text += &format!("{} {}\n{}", step + 1, self.step_text(step), outcome.text());
            }
        }
        text
    }

    /// Reads [`brief`](Self::brief) from after the name, unless it is of another scenario.
    pub(crate) fn read_brief(&mut self, brief: &str) -> Result<()> {
        let mut lines = brief.lines().map(str::trim_end);
        self.is_recorded = lines.next() == Some(&self.fingerprint());
        let mut step = 0;
        for line in lines.filter(|line| self.is_recorded && !line.is_empty()) {
            if is_outcome(line) {
                self.outcomes[step].add(line)?;
                continue;
            }
            match line.split(' ').next().and_then(|number| number.parse::<usize>().ok()) {
                Some(number) if (1..=self.outcomes.len()).contains(&number) => step = number - 1,
                _ => bail!("{line:?} is neither a step nor an outcome"),
            }
        }
        Ok(())
    }

    /// FNV-1a, which unlike the standard hasher is the same in every release.
    fn fingerprint(&self) -> String {
        let file = self.scenario.configuration.scheduler_file.iter().flatten().copied();
        let bytes = self.lines.iter().flat_map(|line| line.bytes()).chain(file);
        let hash = bytes
            .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        format!("{hash:08x}")
    }
}

impl Outcome {
    /// The lines that `side` must give.
    pub fn expected(&self, side: Side) -> &[String] {
        if side == Side::Ryarn && self.reason.is_some() { &self.ryarn } else { &self.stock }
    }

    /// Ryarn may preempt fewer containers than stock.
    fn admits(&self, played: &[String], side: Side) -> bool {
        match (preempted(self.expected(side)), preempted(played)) {
            (Some(expected), Some(played)) if side == Side::Ryarn => played <= expected,
            _ => self.expected(side) == played,
        }
    }

    fn add(&mut self, line: &str) -> Result<()> {
        if let Some(stock) = line.strip_prefix("> ") {
            self.stock.push(stock.to_owned());
        } else if let Some(ryarn) = line.strip_prefix("< ") {
            ensure!(self.reason.is_some(), "a `<` line needs a `tie:` or `differs:` line above it");
            self.ryarn.push(ryarn.to_owned());
        } else {
            ensure!(self.reason.is_none(), "a step can have only one reason");
            self.reason = Some(line.to_owned());
        }
        Ok(())
    }

    fn text(&self) -> String {
        let stock = self.stock.iter().map(|line| format!("> {line}\n"));
        let reason = self.reason.iter().map(|line| format!("{line}\n"));
        let ryarn = self.ryarn.iter().map(|line| format!("< {line}\n"));
        stock.chain(reason).chain(ryarn).collect()
    }
}

/// The count, if these are the lines of `show preempted`.
pub fn preempted(lines: &[String]) -> Option<usize> {
    lines.first()?.strip_suffix(" preempted")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "# Why.\npolicy fifo\nstart\nshow\n> a\ntie: hash order\n< b\n";

    fn played(line: &str) -> Vec<Vec<String>> {
        vec![vec![], vec![line.to_owned()]]
    }

    #[test]
    fn a_listed_difference_binds_ryarn_only() {
        let case = Case::parse("case", TEXT).unwrap();
        assert_eq!(case.compare(&played("a"), Side::Stock), Ok(()));
        assert_eq!(case.compare(&played("b"), Side::Ryarn), Ok(()));
        let report = case.compare(&played("a"), Side::Ryarn).unwrap_err();
        assert_eq!(report, "step 2, `show`\n  recorded b\n  played   a");
    }

    #[test]
    fn recording_changes_only_stocks_lines() {
        let mut case =
            Case::parse("case", &format!("\u{feff}{}", TEXT.replace('\n', "\r\n"))).unwrap();
        case.record(played("c"));
        assert_eq!(case.text(), TEXT.replace("> a", "> c"));
    }

    #[test]
    fn a_brief_record_fits_only_its_own_scenario() {
        let mut case = Case::parse("case", "policy fifo\nstart\nshow").unwrap();
        let mut same = case.clone();
        let mut other = Case::parse("case", "policy fair\nstart\nshow").unwrap();
        case.record(played("a"));
        let brief = case.brief();
        for reader in [&mut same, &mut other] {
            reader.read_brief(brief.strip_prefix("== case ").unwrap()).unwrap();
        }
        assert_eq!(same.outcomes, case.outcomes);
        assert!(same.is_recorded && !other.is_recorded);
    }
}
