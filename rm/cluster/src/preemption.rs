//! What AMs, reports and the log are told about preemption.

use ryarn_conf::SchedulerKind;
use ryarn_scheduler::{AppKey, Fate, Ground, Preemption, Request};

use crate::{Cluster, ContainerId, Notice, Preempted, PreemptionWarning, Resource};

impl Cluster {
    /// Logs a victim's fate and counts its loss. Gives the diagnostics of its end.
    #[cold]
    pub(crate) fn note_preemption(&mut self, preemption: &Preemption) -> String {
        let Preemption { fate, victim, request } = preemption;
        let diagnostics = self.preemption_diagnostics(request);
        if *fate == Fate::Killed {
            self.count_preempted(victim.id, victim.is_am, victim.size, victim.created_ms);
        }
        self.notify(Notice::Preemption {
            fate: *fate,
            victim: victim.id,
            gainer: self.scheduler.ledger().apps[request.app].id,
            diagnostics: diagnostics.as_str().into(),
        });
        diagnostics
    }

    /// Counts a container's loss for its application.
    pub(crate) fn count_preempted(
        &mut self,
        id: ContainerId,
        is_am: bool,
        size: Resource,
        created_ms: u64,
    ) {
        if let Some(attempt) = self.apps.current_attempt(id.application()) {
            let ran_ms = self.clock.now.wall_ms.saturating_sub(created_ms) as i64;
            attempt.preempted += Preempted {
                containers: u64::from(!is_am),
                ams: u64::from(is_am),
                resources: size,
                resource_seconds: size.map(|amount| amount.saturating_mul(ran_ms) / 1000),
            };
        }
    }

    /// The containers that an application is about to lose, if any.
    #[inline]
    pub(crate) fn preemption_warning(&self, app: AppKey) -> Option<Box<PreemptionWarning>> {
        let ledger = self.scheduler.ledger();
        ledger.warned_of(app).next()?;
        let total: Resource = ledger.warned_of(app).map(|container| container.size).sum();
        let unit = ledger.minimum_allocation;
        let units = ledger.calculator.divide(&ledger.size, &total, &unit).ceil() as u32;
        Some(Box::new(PreemptionWarning {
            containers: ledger.warned_of(app).map(|container| container.id).collect(),
            instead: (self.settings.scheduler.kind == SchedulerKind::Capacity)
                .then_some((units, unit)),
        }))
    }

    /// It starts with YARN's words, which AMs and scripts look for.
    fn preemption_diagnostics(&self, request: &Request) -> String {
        let ledger = self.scheduler.ledger();
        let app = &ledger.apps[request.app];
        let reason = match request.ground {
            Ground::Agreement => "it was promised this node, to meet its deadline",
            Ground::Reservation => "it has an advance reservation for that",
            Ground::QueuePriority => "its queue is below its guarantee and has the higher priority",
            Ground::Guarantee => "its queue is below its share, and this one is above its own",
            Ground::ScatteredRoom => {
                "its queue is below its guarantee, and no node had room for it"
            }
            Ground::Balance => "its queue has borrowed less than this one",
            Ground::WithinQueue => "it goes first in this queue, by priority or by user limit",
            Ground::MinimumShare => "its queue has been below its minimum share for too long",
            Ground::FairShare => "it has been below its fair share for too long",
            Ground::Gang => "both are gangs, and neither would ever fit beside the other's AM",
        };
        format!(
            "Container preempted by scheduler for {} (user {}, queue {}), which asks for {} at \
             priority {}: {reason}",
            app.id,
            ledger.users[app.user].name,
            ledger.queues[app.queue].path,
            self.settings.resource_types.format(request.size),
            ledger.key_for_am(request.key).priority
        )
    }
}

impl std::ops::AddAssign for Preempted {
    fn add_assign(&mut self, other: Self) {
        self.containers += other.containers;
        self.ams += other.ams;
        self.resources = self.resources.zip_with(other.resources, i64::saturating_add);
        self.resource_seconds =
            self.resource_seconds.zip_with(other.resource_seconds, i64::saturating_add);
    }
}
