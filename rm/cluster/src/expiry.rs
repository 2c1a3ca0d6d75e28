//! The tick: silent nodes and AMs, unused containers, lifetimes and keys.

use ryarn_conf::Settings;
use ryarn_scheduler::{ContainerState, SchedulerEvent};

use crate::apps::Outcome;
use crate::{Cluster, Effect, NodeState, diagnostics};

/// Each kind of expiry is looked for three times in its interval, as in YARN. That costs nothing
/// per heartbeat or grant, as a timer for each would.
const SWEEPS_PER_EXPIRY: u64 = 3;

fn expiries_ms(settings: &Settings) -> [u64; 3] {
    let applications = &settings.applications;
    [settings.nodes.expiry_ms, applications.am_expiry_ms, applications.container_expiry_ms]
}

/// The time between ticks.
pub(crate) fn tick_ms(settings: &Settings) -> u64 {
    let shortest = expiries_ms(settings).into_iter().min().unwrap_or(u64::MAX);
    (shortest / SWEEPS_PER_EXPIRY).clamp(10, 1000)
}

impl Cluster {
    pub(crate) fn tick(&mut self) {
        let now_ms = self.clock.now.steady_ms;
        let sweeps = [Self::expire_nodes, Self::expire_ams, Self::expire_containers];
        for (i, (sweep, expiry_ms)) in
            sweeps.into_iter().zip(expiries_ms(&self.settings)).enumerate()
        {
            if now_ms >= self.next_sweeps_ms[i] {
                self.next_sweeps_ms[i] = now_ms + expiry_ms / SWEEPS_PER_EXPIRY;
                sweep(self, now_ms.saturating_sub(expiry_ms));
            }
        }
        self.advance_agreements();
        self.scheduler.tick(self.clock.now);
        self.renew_promises();
        self.follow_reservations();
        self.schedule(SchedulerEvent::Preempt);
        self.fail_overdue_gangs();
        self.end_lifetimes();
        self.end_late_drains();
        self.evict_overcommitted();
        self.forget_untracked_nodes();
        self.roll_keys();
        self.remove_expired_tokens();
        self.measure_grants();
        self.store_known_nodes();
        self.effects.push(Effect::WakeIn { ms: self.clock.tick_ms });
    }

    fn expire_nodes(&mut self, since_ms: u64) {
        let nodes = self.nodes.table.iter();
        let silent =
            nodes.filter(|(_, node)| node.state.is_active() && node.last_seen_ms < since_ms);
        for key in silent.map(|(key, _)| key).collect::<Vec<_>>() {
            self.set_node_state(key, NodeState::Lost, "its heartbeats stopped".into());
        }
    }

    fn expire_ams(&mut self, since_ms: u64) {
        let sessions = self.apps.sessions.iter().map(|(_, session)| session);
        let silent =
            sessions.filter(|session| session.last_seen_ms.is_some_and(|ms| ms < since_ms));
        for attempt in silent.map(|session| session.attempt).collect::<Vec<_>>() {
            self.am_gone(attempt, None, diagnostics::am_expired(attempt));
        }
    }

    fn expire_containers(&mut self, since_ms: u64) {
        self.schedule(SchedulerEvent::IncreasesExpired { since_ms });
        let is_unused =
            |state| matches!(state, ContainerState::Acquired { at_ms } if at_ms < since_ms);
        let containers = self.scheduler.ledger().containers.iter();
        let unused = containers.filter(|(_, container)| is_unused(container.state));
        for (key, id) in unused.map(|(key, container)| (key, container.id)).collect::<Vec<_>>() {
            // The expiry of an AM's container may have taken this one along.
            if self.scheduler.ledger().containers.get(key).is_some_and(|held| held.id == id) {
                self.schedule(SchedulerEvent::ContainerExpired { container: key });
            }
        }
    }

    fn end_lifetimes(&mut self) {
        while let Some(&(deadline_ms, id)) = self.apps.deadlines.first()
            && deadline_ms <= self.clock.now.wall_ms
        {
            self.apps.deadlines.pop_first();
            self.kill(id, Outcome::killed(diagnostics::LIFETIME_OVER));
        }
    }
}
