//! The AMs: the state machines of `ryarn load`, with calls to the core in place of RPC.

use std::sync::Arc;
use std::time::Duration;

use ryarn_bench::am::{self, Application};
use ryarn_cluster::*;

use super::clients::index;
use super::nodes::resource;
use super::{Calls, Step, World, millis};

/// An attempt's registered AM.
pub struct Master {
    attempt: AttemptId,
    application: Application,
    /// That of the last reply.
    response_id: i32,
    /// When it begins its job.
    ready_ms: u64,
    progress: f32,
    /// The containers that the tally has it waiting for.
    waits_for: usize,
}

impl World<'_> {
    pub(super) fn launch(&mut self, container: Grant) {
        let (node, id) = (self.nodes.index_of(&container), container.id);
        self.clients[index(id.application())].am_container = Some((node, id));
        self.got_container(id.application());
        self.start_container(node, container, None);
        self.manager.tell(Event::AmLaunched { attempt: id.attempt(), result: Ok(()) });
    }

    pub(super) fn attempt_changed(&mut self, attempt: AttemptId, state: AttemptState) {
        match state {
            AttemptState::Launched => self.register(attempt),
            AttemptState::Failed | AttemptState::Killed => self.halt(attempt),
            _ => {}
        }
    }

    /// An AM's turn to call.
    pub(super) fn poll(&mut self, attempt: AttemptId) {
        let (client, now_ms) = (&mut self.clients[index(attempt.application)], self.manager.now_ms);
        let Some(master) = client.master.as_mut().filter(|it| it.attempt == attempt) else {
            return;
        };
        self.polls += 1;
        let is_ready = now_ms >= master.ready_ms;
        let call = match is_ready {
            true => master.application.poll(Duration::from_millis(now_ms)),
            false => am::Call { asks: Vec::new(), releases: Vec::new(), progress: 0.0 },
        };
        if call.progress > master.progress || !is_ready {
            (master.progress, self.progress_ms) = (call.progress, now_ms);
        }
        let is_quiet =
            self.calls == Calls::Short && call.asks.is_empty() && call.releases.is_empty();
        let mut is_finished = master.application.is_finished();
        if !(is_quiet && self.manager.quiet_allocate(attempt)) {
            match self.allocate(attempt, call) {
                Ok(finished) => is_finished = finished,
                Err(refusal) => return self.give_up(attempt.application, &refusal),
            }
        }
        match is_ready && is_finished {
            true => self.finish(attempt),
            false => self.agenda.put(now_ms + self.poll_ms, Step::Poll(attempt)),
        }
    }

    /// A new attempt begins its job anew.
    fn register(&mut self, attempt: AttemptId) {
        // This is refused if the attempt has ended since it was launched, and that news follows.
        if self.manager.call(caller(attempt), RegisterMaster::default()).is_err() {
            return;
        }
        let (index, now_ms) = (index(attempt.application), self.manager.now_ms);
        let (entry, poll) = (&self.script.applications[index], self.script.workload.poll);
        let topology = &self.nodes.topology;
        let master = entry.plan.job.master(topology, poll, entry.plan.seed);
        self.clients[index].master = Some(Box::new(Master {
            attempt,
            application: Application::new(master, Arc::clone(topology)),
            response_id: 0,
            ready_ms: now_ms + millis(entry.start_up),
            progress: 0.0,
            waits_for: 0,
        }));
        let first = entry.plan.next_poll(Duration::from_millis(now_ms), poll);
        self.agenda.put(millis(first), Step::Poll(attempt));
    }

    /// Says whether the job is done.
    fn allocate(&mut self, attempt: AttemptId, call: am::Call) -> Result<bool, CallError> {
        let client = &mut self.clients[index(attempt.application)];
        let (queue, mut master) = (client.queue, client.master.take().expect("it has just polled"));
        let ask = |row: &am::Row| Ask {
            key: AskKey { priority: row.key.priority, request_id: row.key.request_id },
            place: self.nodes.name_of(row.place),
            size: resource(row.size),
            count: row.count,
            relax_locality: true,
            label: None,
        };
        let request = Allocate {
            response_id: master.response_id,
            progress: call.progress,
            asks: call.asks.iter().map(ask).collect(),
            releases: call.releases.iter().map(|&number| attempt.container(number)).collect(),
            ..Allocate::default()
        };
        let reply = self.manager.call(caller(attempt), request);
        if let Ok(reply) = &reply {
            self.take_allocation(&mut master, reply);
            let before =
                std::mem::replace(&mut master.waits_for, master.application.open_requests());
            self.tally.wait(queue, self.manager.now_ms, master.waits_for as i64 - before as i64);
        }
        let is_finished = master.application.is_finished();
        self.clients[index(attempt.application)].master = Some(master);
        reply.map(|_| is_finished)
    }

    fn take_allocation(&mut self, master: &mut Master, reply: &Allocation) {
        let (id, now) = (master.attempt.application, Duration::from_millis(self.manager.now_ms));
        master.response_id = reply.response_id;
        for container in &reply.grants.containers {
            let (node, key) = (self.nodes.index_of(container), container.key);
            let grant = am::Grant {
                container: container.id.number,
                key: am::AskKey { priority: key.priority, request_id: key.request_id },
                node: Some(node),
                memory_mb: container.size.memory_mb() as u64,
            };
            if let Some(start) = master.application.grant(now, grant) {
                self.tally.granted(self.clients[index(id)].queue, millis(start.waited));
                self.got_container(id);
                self.start_container(node, container.clone(), start.run_for.map(millis));
            }
        }
        for completion in &reply.completed {
            master.application.complete(now, completion.id.number, completion.exit_status == 0);
        }
    }

    fn finish(&mut self, attempt: AttemptId) {
        self.halt(attempt);
        let status = Some(FinalStatus::Succeeded);
        let finish = FinishMaster { status, diagnostics: String::new(), tracking_url: None };
        if let Err(refusal) = self.manager.call(caller(attempt), finish) {
            return self.give_up(attempt.application, &refusal);
        }
        if let Some((node, id)) = self.clients[index(attempt.application)].am_container {
            self.end_container(node, id, 0);
        }
    }

    fn halt(&mut self, attempt: AttemptId) {
        let client = &mut self.clients[index(attempt.application)];
        if let Some(master) = client.master.take_if(|master| master.attempt == attempt) {
            self.tally.wait(client.queue, self.manager.now_ms, -(master.waits_for as i64));
        }
    }
}

/// No token is checked, so the key does not matter.
fn caller(attempt: AttemptId) -> Caller {
    Caller::Master { attempt, key_id: 0 }
}
