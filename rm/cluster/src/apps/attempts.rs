//! Starting an attempt, and its AM.

use std::sync::Arc;

use ryarn_scheduler::{AmRequest, AppKey, Container, ContainerKey, Key, SchedulerEvent};

use super::Attempt;
use super::session::Phase;
use crate::nodes::Nodes;
use crate::store::AfterStore;
use crate::{
    AmContainer, AmLaunch, ApplicationId, ApplicationState, AttemptId, AttemptRecord, AttemptState,
    Cluster, ContainerId, Effect, Grant, KeyKind, Notice, Record, diagnostics,
};

impl Cluster {
    pub(super) fn start_attempt(&mut self, id: ApplicationId, app: AppKey) {
        let session = &mut self.apps.sessions[app];
        session.attempt.number += 1;
        let (attempt, is_unmanaged) = (session.attempt, session.submission.is_unmanaged());
        self.set_application_state(id, ApplicationState::Accepted);
        let settings = &self.settings.applications;
        let nodes = self.scheduler.ledger().node_count as f32;
        let application = self.apps.get_mut(id);
        let partitions = &self.scheduler.ledger().partitions;
        let am_ask = application.am_asks.iter().find(|ask| ask.place.is_none());
        let am_partition = am_ask.map(|ask| &partitions[ask.partition]);
        application.attempts.push(Attempt {
            am_label: am_partition.map(|partition| Arc::clone(&partition.label)),
            ..Attempt::new(attempt, AttemptState::Scheduled, self.clock.now.wall_ms)
        });
        // An AM that fails everywhere must not run out of nodes to be tried on.
        let failed_on = &application.am_failed_on;
        let is_short =
            (failed_on.len() as f32) < nodes * settings.am_blacklisting_disable_threshold;
        let avoid: Vec<_> = failed_on.iter().filter(|_| is_short).cloned().collect();
        let asks = application.am_asks.clone();
        let am = (!is_unmanaged).then_some(AmRequest { asks: &asks, avoid: &avoid });
        self.schedule(SchedulerEvent::AppAttemptAdded { app, number: attempt.number, am });
        if is_unmanaged {
            self.store_attempt(id, None);
            self.writes.then(AfterStore::Launch(attempt));
        }
    }

    pub(crate) fn am_granted(&mut self, key: ContainerKey, id: ContainerId) {
        let Some(container) = self.scheduler.acquire(key, id, self.clock.now.steady_ms) else {
            return;
        };
        self.apps.sessions[container.app].ran_on.grow_and_insert(container.node.index());
        let grant = grant_of(container, &self.nodes);
        let Some((attempt, _)) = self.apps.open_attempt(id.attempt()) else {
            return;
        };
        attempt.am = Some(grant);
        attempt.state = AttemptState::AllocatedSaving;
        let waited_ms = self.clock.now.wall_ms.saturating_sub(attempt.start_ms);
        self.tally.am_waits.allocation.record(waited_ms);
        self.store_attempt(id.application(), None);
        self.writes.then(AfterStore::Launch(id.attempt()));
    }

    /// Lets a stored attempt's AM start.
    pub(crate) fn launch(&mut self, id: AttemptId) {
        let Some((attempt, app)) = self.apps.open_attempt(id) else {
            return;
        };
        attempt.state = AttemptState::Allocated;
        let container = attempt.am.clone();
        self.apps.sessions[app].phase = Phase::Expected;
        let Some(container) = container else {
            return self.am_launched(id, Ok(()));
        };
        let application = self.apps.get_mut(id.application);
        let (context, submit_ms) = (application.context.clone(), application.submit_ms);
        let launch = AmLaunch {
            am: self.am_container(app, container),
            context,
            submit_ms,
            container_key: self.keys.of(KeyKind::Container).current,
            am_rm_key: self.keys.of(KeyKind::AmRm).newest(),
            token_expiry_ms: self.token_expiry_ms(),
        };
        self.effects.push(Effect::LaunchAm(Box::new(launch)));
    }

    pub(crate) fn am_launched(&mut self, id: AttemptId, result: Result<(), String>) {
        // The AM may have registered, or the attempt have ended, before the node answered.
        let open = self
            .apps
            .open_attempt(id)
            .filter(|(attempt, _)| attempt.state == AttemptState::Allocated);
        let Some((attempt, app)) = open else { return };
        if let Err(cause) = result {
            return self.am_gone(id, None, diagnostics::am_launch_failed(id, &cause));
        }
        if let Some(am) = &attempt.am {
            self.tally.am_waits.launch.record(self.clock.now.wall_ms.saturating_sub(am.created_ms));
        }
        self.set_attempt_state(id.application, AttemptState::Launched);
        self.apps.sessions[app].last_seen_ms = Some(self.clock.now.steady_ms);
        self.note_launch(id.application);
    }

    /// Stores when an application's first AM was known to have started.
    pub(super) fn note_launch(&mut self, id: ApplicationId) {
        let application = self.apps.get_mut(id);
        if application.launch_ms == 0 {
            application.launch_ms = self.clock.now.wall_ms;
            self.store_application(id);
        }
    }

    /// Changes the current attempt's state.
    pub(super) fn set_attempt_state(&mut self, id: ApplicationId, state: AttemptState) {
        let Some(attempt) = self.apps.get_mut(id).attempts.last_mut() else {
            return;
        };
        attempt.state = state;
        let notice = Notice::Attempt {
            id: attempt.id,
            state,
            diagnostics: Arc::clone(&attempt.diagnostics),
        };
        self.notify(notice);
    }

    /// Stores the current attempt.
    pub(super) fn store_attempt(&mut self, id: ApplicationId, final_state: Option<AttemptState>) {
        let app = self.apps.live[&id];
        let scheduled = &self.scheduler.ledger().apps[app];
        let containers_granted = match final_state {
            Some(_) => scheduled.granted(),
            None => self.scheduler.grants_to_store(app),
        };
        let application = self.apps.get_mut(id);
        let Some(attempt) = application.attempts.last() else {
            return;
        };
        let record = AttemptRecord {
            id: attempt.id,
            am: attempt.am.clone(),
            client_key: attempt.client_key,
            start_ms: attempt.start_ms,
            finish_ms: attempt.finish_ms,
            final_state,
            final_status: attempt.final_status,
            tracking_url: attempt.tracking_url.clone(),
            diagnostics: Arc::clone(&attempt.diagnostics),
            am_exit_status: attempt.am_exit_status,
            resource_seconds: scheduled.resource_seconds(self.clock.now.steady_ms)
                - application.resource_seconds,
            preempted_seconds: attempt.preempted.resource_seconds,
            containers_granted,
        };
        self.store(Record::Attempt(record));
    }

    pub(super) fn am_container(&self, app: AppKey, container: Grant) -> AmContainer {
        let submission = Arc::clone(&self.apps.sessions[app].submission);
        AmContainer { submission, container, nm_key: self.keys.of(KeyKind::Nm).current }
    }

    #[inline]
    pub(crate) fn token_expiry_ms(&self) -> u64 {
        self.clock.now.wall_ms + self.settings.applications.container_expiry_ms
    }
}

/// A container of the ledger, as its holder knows it.
#[inline]
pub(crate) fn grant_of(container: &Container, nodes: &Nodes) -> Grant {
    let Container { id, size, key, created_ms, version, execution_type, .. } = *container;
    let node = &nodes.table[container.node];
    Grant {
        id,
        node: Arc::clone(&node.address),
        label: node.label.clone().filter(|_| !container.is_on_loan),
        tags: container.wishes.as_ref().map(|wishes| Arc::clone(&wishes.tags)),
        size,
        key,
        created_ms,
        version,
        execution_type,
    }
}
