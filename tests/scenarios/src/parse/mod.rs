//! From a scenario's text to its steps.

mod constraints;
mod steps;
mod words;

use anyhow::{Context, Result, bail, ensure};

use crate::{Configuration, Policy, Scenario, Step};

/// The scenario, and for each step the index of its line. Lines of outcome are passed over.
pub fn parse(text: &str) -> Result<(Scenario, Vec<usize>)> {
    let mut statements = statements(text).into_iter();
    let policy = match statements.next().as_ref().map(|(_, first)| first.as_str()) {
        Some("policy capacity") => Policy::Capacity,
        Some("policy fair") => Policy::Fair,
        Some("policy fifo") => Policy::Fifo,
        _ => bail!("a scenario starts with `policy capacity`, `policy fair` or `policy fifo`"),
    };
    let mut parser = Parser {
        staged: Configuration::new(policy),
        scenario: Scenario {
            configuration: Configuration::new(policy),
            nodes: Vec::new(),
            applications: Vec::new(),
            steps: Vec::new(),
        },
    };
    let mut lines = Vec::new();
    for (index, statement) in statements {
        parser.statement(&statement).with_context(|| format!("line {}", index + 1))?;
        lines.resize(parser.scenario.steps.len(), index);
    }
    Ok((parser.finish()?, lines))
}

/// Whether a line tells the outcome of the step above it.
pub fn is_outcome(line: &str) -> bool {
    ["> ", "< ", "tie: ", "differs: "].iter().any(|start| line.starts_with(start))
}

/// Each statement with its first line. One goes on over indented lines and closing tags.
fn statements(text: &str) -> Vec<(usize, String)> {
    let mut statements: Vec<(usize, String)> = Vec::new();
    for (index, line) in text.lines().map(str::trim_end).enumerate() {
        if line.is_empty() || line.starts_with('#') || is_outcome(line) {
            continue;
        }
        match statements.last_mut() {
            Some((_, last)) if line.starts_with(' ') || line.starts_with("</") => {
                *last += &format!("\n{line}")
            }
            _ => statements.push((index, line.to_owned())),
        }
    }
    statements
}

struct Parser {
    /// What the next `start` or `refresh` will write.
    staged: Configuration,
    scenario: Scenario,
}

impl Parser {
    fn statement(&mut self, statement: &str) -> Result<()> {
        let (first, rest) = statement.split_once(' ').unwrap_or((statement, ""));
        if statement.starts_with("<allocations") {
            ensure!(self.staged.policy == Policy::Fair, "allocations need `policy fair`");
            self.staged.scheduler_file = Some(statement.into());
        } else if let Some(value) = rest.strip_prefix('=').map(str::trim) {
            let unquoted = value.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
            self.staged.set(first, unquoted.unwrap_or(value));
        } else if first == "unset" {
            for key in rest.split_whitespace() {
                ensure!(self.staged.unset(key), "{key} is not set");
            }
        } else {
            let step = self.step(statement)?;
            let is_start = matches!(step, Step::Start);
            ensure!(
                is_start == self.scenario.steps.is_empty(),
                "the first step, and no other, is `start`"
            );
            self.scenario.steps.push(step);
        }
        Ok(())
    }

    /// Gives every configuration the racks of all nodes, since the table is read only once.
    fn finish(self) -> Result<Scenario> {
        let mut scenario = self.scenario;
        ensure!(!scenario.steps.is_empty(), "there is no `start`");
        let racks = scenario.nodes.iter().map(|node| format!("{} {}\n", node.host, node.rack));
        scenario.configuration.topology = racks.collect();
        for step in &mut scenario.steps {
            if let Step::Refresh(configuration) = step {
                configuration.topology.clone_from(&scenario.configuration.topology);
            }
        }
        Ok(scenario)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (steps, expected) in [
            ("nodes 1 4096", "line 2: the first step, and no other, is `start`"),
            ("start\nask job 1 1024", "line 3: no application is named job"),
            ("start\nsubmit job qeue=a", "line 3: \"qeue\" has no meaning here"),
            ("start\nnodes 2 4096\nremove n3", "line 4: there is no node n3"),
            ("start\ndance", "line 3: there is no step `dance`"),
        ] {
            let error = parse(&format!("policy fifo\n{steps}")).unwrap_err();
            assert_eq!(format!("{error:#}"), expected);
        }
    }

    #[test]
    fn an_ask_for_nodes_has_host_rack_and_any_rows() {
        let text =
            "policy fifo\nstart\nnodes 2 4096 rack=/r\nsubmit job\nask job 3 1024 on=n1,n2 strict";
        let Some(Step::Allocate { request, .. }) = parse(text).unwrap().0.steps.pop() else {
            panic!("the last step is not an ask");
        };
        let rows: Vec<_> =
            request.rows.iter().map(|row| (row.place.as_str(), row.relax_locality)).collect();
        assert_eq!(rows, [("127.1.0.1", true), ("127.1.0.2", true), ("/r", false), ("*", false)]);
    }
}
