//! Takes a scenario's steps, as its clients, AMs and nodes.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::{
    Answer, Backend, Case, Columns, Container, Manager, Refusal, Request, Scenario, Selection,
    Size, Step, show,
};

/// A cluster has settled after this many rounds without a change.
const QUIET_ROUNDS: u32 = 3;
const MOST_ROUNDS: u32 = 150;
const ROUND: Duration = Duration::from_secs(1);

/// Plays a case, and returns the lines that each step gave. With `trace`, it prints each step, and
/// each heartbeat's grants and reservations.
pub fn play(case: &Case, backend: &mut dyn Backend, trace: bool) -> Vec<Vec<String>> {
    let scenario = &case.scenario;
    let mut outcomes = vec![Vec::new(); scenario.steps.len()];
    if trace {
        println!("== {}", case.name);
    }
    let manager = match backend.start(&scenario.configuration) {
        Ok(manager) => manager,
        Err(why) => {
            if trace {
                println!("  ({why})");
            }
            outcomes[0].push("refused".to_owned());
            return outcomes;
        }
    };
    let mut player = Player {
        scenario,
        manager,
        trace,
        apps: Vec::new(),
        nodes: Vec::new(),
        running: BTreeSet::new(),
        completed: Vec::new(),
        rounds: 0,
        preempted: 0,
    };
    for (index, step) in scenario.steps.iter().enumerate() {
        player.note(|| case.step_text(index).to_owned());
        outcomes[index] = player.step(step).unwrap_or_else(|Refusal { class, message }| {
            player.note(|| format!("  ({message})"));
            vec![format!("refused: {class}")]
        });
        for line in &outcomes[index] {
            player.note(|| format!("> {line}"));
        }
    }
    outcomes
}

struct Player<'a> {
    scenario: &'a Scenario,
    manager: Box<dyn Manager + 'a>,
    trace: bool,
    apps: Vec<Phase>,
    /// Those that are registered.
    nodes: Vec<usize>,
    /// A container runs from when its AM hears of it.
    running: BTreeSet<Container>,
    /// Each is reported by its node's next heartbeat.
    completed: Vec<Container>,
    rounds: u32,
    /// How many containers the AMs have been told are preempted.
    preempted: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Rejected,
    /// It was accepted, but the player is not its AM.
    Watched,
    Registered,
}

/// Each accepted application's containers, and what it has reserved.
type Snapshot = Vec<(usize, Vec<Container>, Size)>;

impl Player<'_> {
    fn step(&mut self, step: &Step) -> Answer<Vec<String>> {
        match step {
            Step::Start => {}
            Step::Refresh(configuration) => self.manager.refresh(configuration)?,
            Step::AddLabel { name, is_exclusive } => self.manager.add_label(name, *is_exclusive)?,
            Step::AddNodes(added) => {
                for node in added.clone() {
                    self.manager.add_node(&self.scenario.nodes[node]);
                    self.nodes.push(node);
                }
            }
            Step::Relabel { node, label } => self.manager.relabel(*node, label.as_deref())?,
            Step::Attribute { node, name, value } => {
                self.manager.add_attribute(*node, name, value)?
            }
            Step::RemoveNode(node) => {
                self.manager.remove_node(*node);
                self.nodes.retain(|other| other != node);
                self.running.retain(|container| container.node != *node);
            }
            Step::Submit(app) => return self.submit(*app),
            Step::Allocate { app, .. }
            | Step::Release(Selection { app, .. })
            | Step::Finish(app)
                if self.apps[*app] != Phase::Registered =>
            {
                return Ok(vec!["no AM".to_owned()]);
            }
            Step::Allocate { app, request } => drop(self.allocate(*app, request)?),
            Step::Release(selection) => {
                let releases = self.end_containers(selection);
                self.allocate(selection.app, &Request { releases, ..Request::default() })?;
            }
            Step::Complete(selection) => drop(self.end_containers(selection)),
            Step::Finish(app) => {
                self.manager.finish(*app)?;
                self.notice_endings();
            }
            Step::Change { app, user, change } => {
                self.manager.change(*app, user, change)?;
                self.notice_endings();
            }
            Step::Heartbeats { rounds, nodes } => {
                let nodes = nodes.as_ref().unwrap_or(&self.nodes).clone();
                (0..*rounds).try_for_each(|_| self.round(&nodes))?;
            }
            Step::Settle => return self.settle(),
            Step::Wait { seconds } => {
                self.manager.wait(Duration::from_secs(*seconds));
                self.notice_endings();
            }
            Step::Show(columns) => return self.show(*columns),
            Step::ShowReceived => return Ok(self.show_received()),
            Step::ShowPreempted => return Ok(vec![format!("{} preempted", self.preempted)]),
            Step::ShowQueues { partition } => {
                return Ok(show::queues(self.manager.queues(partition), partition));
            }
        }
        Ok(Vec::new())
    }

    fn submit(&mut self, app: usize) -> Answer<Vec<String>> {
        let application = &self.scenario.applications[app];
        self.apps.push(Phase::Rejected);
        // The schedulers break ties by the start time in milliseconds.
        self.manager.wait(Duration::from_millis(2));
        self.manager.submit(application)?;
        let report = self.manager.report(app);
        if report.state == "FAILED" {
            self.note(|| format!("  ({})", report.diagnostics));
            return Ok(vec![report.state]);
        }
        self.apps[app] = Phase::Watched;
        if application.am.is_none() {
            self.manager.register(app, application);
            self.apps[app] = Phase::Registered;
        }
        Ok(Vec::new())
    }

    /// Returns the headroom.
    fn allocate(&mut self, app: usize, request: &Request) -> Answer<Size> {
        let allocation = self.manager.allocate(app, request)?;
        self.running.extend(allocation.granted);
        self.preempted += allocation.preempted.len();
        let is_preempted =
            |it: &Container| it.app == app && allocation.preempted.contains(&it.number);
        self.completed.extend(self.running.extract_if(.., is_preempted));
        Ok(allocation.headroom)
    }

    /// Returns their numbers.
    fn end_containers(&mut self, selection: &Selection) -> Vec<i64> {
        let is_chosen = |it: &Container| {
            it.app == selection.app && selection.node.is_none_or(|node| it.node == node)
        };
        let ended: Vec<_> = self.running.extract_if(.., is_chosen).take(selection.count).collect();
        self.completed.extend(ended.iter().cloned());
        ended.iter().map(|container| container.number).collect()
    }

    fn notice_endings(&mut self) {
        for app in self.apps_in(&[Phase::Registered]) {
            if self.manager.report(app).has_ended() {
                self.apps[app] = Phase::Watched;
                self.end_containers(&Selection { app, count: usize::MAX, node: None });
            }
        }
    }

    fn settle(&mut self) -> Answer<Vec<String>> {
        let (mut last, mut quiet) = (Vec::new(), 0);
        for _ in 0..MOST_ROUNDS {
            let held = self.running.len();
            self.round(&self.nodes.clone())?;
            // While AMs are getting containers, there is no need to read the reports.
            let apps = if self.running.len() == held { self.accepted() } else { Vec::new() };
            let reports = apps.into_iter().map(|app| self.manager.report(app));
            let counts: Vec<_> = reports.map(|it| (it.containers, it.reserved)).collect();
            quiet = if counts == last && self.running.len() == held { quiet + 1 } else { 0 };
            last = counts;
            if quiet == QUIET_ROUNDS {
                return Ok(Vec::new());
            }
        }
        Ok(vec![format!("still changing after {MOST_ROUNDS} rounds")])
    }

    /// A heartbeat of each of `nodes`, and then one of each AM.
    fn round(&mut self, nodes: &[usize]) -> Answer<()> {
        self.rounds += 1;
        for &node in nodes {
            self.manager.idle(ROUND / nodes.len() as u32);
            let before = self.trace.then(|| self.snapshot());
            let running: Vec<_> =
                self.running.iter().filter(|it| it.node == node).cloned().collect();
            let completed: Vec<_> = self.completed.extract_if(.., |it| it.node == node).collect();
            self.manager.heartbeat(node, &running, &completed);
            if let Some(before) = before {
                self.trace_changes(node, before);
            }
        }
        for app in self.apps_in(&[Phase::Registered]) {
            self.allocate(app, &Request::default())?;
        }
        Ok(())
    }

    fn show(&mut self, columns: Columns) -> Answer<Vec<String>> {
        let mut lines = Vec::new();
        for app in self.accepted() {
            let wants_headroom = columns.headroom && self.apps[app] == Phase::Registered;
            let headroom =
                wants_headroom.then(|| self.allocate(app, &Request::default())).transpose()?;
            let (name, report) = (&self.scenario.applications[app].name, self.manager.report(app));
            lines.push(if report.has_ended() {
                format!("{name} {}", report.state)
            } else {
                show::application(name, &report, &self.manager.containers(app), headroom, columns)
            });
        }
        Ok(lines)
    }

    fn show_received(&self) -> Vec<String> {
        let line = |app: usize| {
            let own: Vec<_> = self.running.iter().filter(|it| it.app == app).cloned().collect();
            format!("{} {}", self.scenario.applications[app].name, show::containers(&own, false))
        };
        self.apps_in(&[Phase::Registered]).into_iter().map(line).collect()
    }

    fn accepted(&self) -> Vec<usize> {
        self.apps_in(&[Phase::Watched, Phase::Registered])
    }

    fn apps_in(&self, phases: &[Phase]) -> Vec<usize> {
        (0..self.apps.len()).filter(|&app| phases.contains(&self.apps[app])).collect()
    }

    fn snapshot(&mut self) -> Snapshot {
        let look = |app| match self.manager.report(app) {
            report if report.has_ended() => (app, Vec::new(), Size::default()),
            report => (app, self.manager.containers(app), report.reserved),
        };
        (0..self.apps.len()).filter(|&app| self.apps[app] != Phase::Rejected).map(look).collect()
    }

    fn trace_changes(&mut self, node: usize, before: Snapshot) {
        for ((app, had, had_reserved), (_, mut has, reserved)) in
            before.into_iter().zip(self.snapshot())
        {
            let start = format!(
                "  round {} n{}: {}",
                self.rounds,
                node + 1,
                self.scenario.applications[app].name
            );
            let total = has.len();
            has.retain(|container| !had.contains(container));
            if !has.is_empty() {
                println!("{start} gets {} and holds {total}", show::containers(&has, false));
            }
            if reserved != had_reserved {
                println!("{start} goes from {had_reserved} to {reserved} reserved");
            }
        }
    }

    fn note(&self, line: impl FnOnce() -> String) {
        if self.trace {
            println!("{}", line());
        }
    }
}
