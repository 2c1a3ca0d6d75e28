//! One run: the script's nodes and applications around the core, until they are done.
//!
//! Heartbeats are nearly all that happens, so they are not on the agenda. The nodes take turns, and
//! one that has nothing to report makes no message. A container's end is on no agenda either: its
//! node notices it at its next heartbeat.

mod clients;
mod manager;
mod masters;
mod nodes;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use ryarn_cluster::{
    AttemptId, ContainerId, Effect, Event, Fate, Notice, QueueStatus, exit_status,
};
use ryarn_conf::Settings;
use ryarn_pretend::Agenda;

use self::clients::Client;
use self::manager::Manager;
use self::nodes::Nodes;
use crate::script::Script;
use crate::tally::Tally;
use crate::{Ending, RunResult};

/// How long past the longest task no job may have got any further, before the run is given up.
const PATIENCE_MS: u64 = 3_600_000;
const LONGEST_RUN_MS: u64 = 90 * 24 * 3_600_000;
/// Heartbeats and polls.
const MOST_CALLS: u64 = 20_000_000_000;

/// How calls without news are made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    /// By the core's short cuts.
    Short,
    /// As all others, to show that the short cuts change nothing.
    #[cfg(test)]
    Full,
}

struct World<'a> {
    script: &'a Script,
    settings: &'a Settings,
    calls: Calls,
    manager: Manager,
    agenda: Agenda<Step>,
    nodes: Nodes,
    /// For each application that has been submitted.
    clients: Vec<Client>,
    ended: usize,
    poll_ms: u64,
    polls: u64,
    /// When an application last came, went, or got further.
    progress_ms: u64,
    /// What the last orders to a node have killed, each with its MB-milliseconds.
    killed: Vec<(ContainerId, f64)>,
    tally: Tally,
}

enum Step {
    Tick,
    Submit,
    Poll(AttemptId),
    Sample,
    EndWarmUp,
}

/// The queues that applications without one are spread over, as `ryarn load` finds them.
pub fn running_leaves(settings: &Arc<Settings>) -> Result<Vec<String>> {
    let queues = Manager::new(Arc::clone(settings)).queues()?.into_iter();
    let running = queues.filter(|it| it.is_leaf && it.report.state == QueueStatus::Running);
    let mut leaves: Vec<_> = running.map(|queue| queue.report.path.to_string()).collect();
    leaves.sort();
    Ok(leaves)
}

pub fn play(script: &Script, settings: &Settings, calls: Calls) -> Result<RunResult> {
    let workload = &script.workload;
    let end =
        workload.duration.map(|duration| (millis(workload.warm_up + duration), Ending::Duration));
    let mut world = World::new(script, settings, calls)?;
    let ending = world.run(end)?;
    if ending == Ending::Stalled {
        // The hour in which nothing happened would dilute every mean, so the same run is played
        // again without it.
        let end_ms = world.progress_ms + 2 * (world.poll_ms + world.nodes.interval_ms);
        world = World::new(script, settings, calls)?;
        world.run(Some((end_ms, ending)))?;
    }
    world.conclude(ending)
}

impl<'a> World<'a> {
    fn new(script: &'a Script, settings: &'a Settings, calls: Calls) -> Result<Self> {
        let workload = &script.workload;
        let interval_ms = workload.heartbeat.map_or(settings.nodes.heartbeat_interval_ms, millis);
        let poll_ms = millis(workload.poll);
        // Nobody dies here, so nobody may be taken for dead, however seldom they call.
        let mut patient = settings.clone();
        let expiry_ms = interval_ms.max(poll_ms).saturating_mul(3).max(PATIENCE_MS);
        // A node that seems to miss heartbeats would get no early offer, and be spared preemption.
        patient.nodes.heartbeat_interval_ms = interval_ms.max(settings.nodes.heartbeat_interval_ms);
        patient.nodes.expiry_ms = expiry_ms;
        patient.applications.am_expiry_ms = expiry_ms;
        patient.applications.container_expiry_ms = expiry_ms;
        let mut manager = Manager::new(Arc::new(patient));
        let mut world = Self {
            nodes: Nodes::register(script, settings, interval_ms, &mut manager)?,
            script,
            settings,
            calls,
            manager,
            agenda: Agenda::default(),
            clients: Vec::new(),
            ended: 0,
            poll_ms,
            polls: 0,
            progress_ms: 0,
            killed: Vec::new(),
            tally: Tally::new(script.capacity()),
        };
        if !workload.warm_up.is_zero() {
            world.agenda.put(millis(workload.warm_up), Step::EndWarmUp);
        }
        world.agenda.put(0, Step::Sample);
        world.plan_submission();
        world.follow_news();
        Ok(world)
    }

    /// Runs until the applications have ended, or to a time that has its own kind of ending.
    fn run(&mut self, end: Option<(u64, Ending)>) -> Result<Ending> {
        let (end_ms, ending) = end.unwrap_or((LONGEST_RUN_MS, Ending::Limit));
        let beat_ms = self.poll_ms + self.nodes.interval_ms;
        let patience_ms = PATIENCE_MS + millis(self.script.longest_step()) + 100 * beat_ms;
        let applications = self.script.applications.len();
        while self.ended < applications {
            let step_ms = self.agenda.next_ms().expect("a tick is always outstanding");
            if self.nodes.next_ms() <= step_ms.min(end_ms) {
                self.heartbeats(step_ms.min(end_ms));
                continue;
            }
            if step_ms > end_ms {
                self.manager.now_ms = end_ms;
                return Ok(ending);
            }
            let (_, step) = self.agenda.take().expect("it has a next step");
            self.manager.now_ms = step_ms;
            self.take(step)?;
            if self.nodes.heartbeats + self.polls > MOST_CALLS {
                return Ok(Ending::Limit);
            }
            let is_stalled = step_ms - self.progress_ms > patience_ms;
            if is_stalled && end.is_none() && self.clients.len() == applications {
                return Ok(Ending::Stalled);
            }
        }
        Ok(Ending::Finished)
    }

    fn take(&mut self, step: Step) -> Result<()> {
        let now_ms = self.manager.now_ms;
        match step {
            Step::Tick => self.manager.tell(Event::Tick),
            Step::Submit => self.submit()?,
            Step::Poll(attempt) => self.poll(attempt),
            Step::Sample => self.agenda.put(self.tally.sample(now_ms), Step::Sample),
            Step::EndWarmUp => self.tally.end_warm_up(now_ms),
        }
        self.follow_news();
        Ok(())
    }

    fn follow_news(&mut self) {
        while let Some(effect) = self.manager.news.pop_front() {
            match effect {
                Effect::WakeIn { ms } => self.agenda.put(self.manager.now_ms + ms, Step::Tick),
                Effect::LaunchAm(launch) => self.launch(launch.am.container),
                Effect::StopAm(am) => {
                    let node = self.nodes.index_of(&am.container);
                    self.end_container(node, am.container.id, exit_status::KILLED_BY_AM);
                }
                Effect::Notice(notice) => self.hear(*notice),
                // No agreement is made and no token renewed, so nothing else needs an answer.
                _ => {}
            }
        }
    }

    fn hear(&mut self, notice: Notice) {
        match notice {
            Notice::Application { id, queue, state, diagnostics, .. } => {
                self.application_changed(id, &queue, state, &diagnostics);
            }
            Notice::Attempt { id, state, .. } => self.attempt_changed(id, state),
            Notice::Preemption { fate: Fate::Killed, victim, .. } => {
                let lost = self.killed.iter().find(|&&(id, _)| id == victim);
                let queue = self.clients[clients::index(victim.application())].queue;
                self.tally.preempted(queue, lost.map_or(0.0, |&(_, mb_ms)| mb_ms));
            }
            _ => {}
        }
    }

    fn conclude(mut self, ending: Ending) -> Result<RunResult> {
        self.manager.audit().map_err(|fault| anyhow!("the ledger is unsound: {fault}"))?;
        let applications = self.outcomes()?;
        let (end_ms, queues) = (self.manager.now_ms, self.manager.queues()?);
        let (all, queues, timeline_s) = self.tally.figures(end_ms, &queues);
        Ok(RunResult {
            ending,
            seconds: end_ms as f64 / 1e3,
            measured_from_s: self.tally.measured_from_ms as f64 / 1e3,
            ended_in_warm_up: self.tally.measured_from_ms < millis(self.script.workload.warm_up),
            heartbeats: self.nodes.heartbeats,
            all,
            queues,
            timeline_s,
            applications,
        })
    }
}

/// Virtual time has whole milliseconds, and nothing happens early.
fn millis(time: Duration) -> u64 {
    time.as_secs() * 1000 + u64::from(time.subsec_nanos().div_ceil(1_000_000))
}
