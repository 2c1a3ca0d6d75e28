//! Driving the scheduler, and following up on what it decides.

use ryarn_scheduler::{Decision, EndCause, EndedContainer, NodeKey, Rejection, SchedulerEvent};

use crate::{Cluster, Completion, ContainerId, diagnostics, exit_status};

impl Cluster {
    /// Gives the scheduler an event, and returns its rejection of an application, if any.
    pub(crate) fn schedule(&mut self, event: SchedulerEvent<'_>) -> Option<Rejection> {
        self.schedule_with(event, &mut [])
    }

    /// Gives the scheduler a heartbeat's news.
    pub(crate) fn schedule_heartbeat(
        &mut self,
        node: NodeKey,
        launched: &[ContainerId],
        completed: &mut [Completion],
    ) {
        let mut ids = std::mem::take(&mut self.nodes.completed_ids);
        ids.clear();
        ids.extend(completed.iter().map(|completion| completion.id));
        self.schedule_with(
            SchedulerEvent::NodeUpdate { node, launched, completed: &ids },
            completed,
        );
        self.nodes.completed_ids = ids;
    }

    fn schedule_with(
        &mut self,
        event: SchedulerEvent<'_>,
        reported: &mut [Completion],
    ) -> Option<Rejection> {
        let reporter = match event {
            SchedulerEvent::NodeUpdate { node, .. } => Some(node),
            _ => None,
        };
        self.share_attributes();
        let mut decisions = std::mem::take(&mut self.decisions);
        self.scheduler.handle(self.clock.now, event, &mut decisions);
        self.prefetch_for(&decisions);
        self.audit_containers(&decisions);
        let (mut rejected, mut ended_ams, mut preempted_for) = (None, Vec::new(), String::new());
        for decision in decisions.drain(..) {
            self.last_decisions.note(&decision, self.clock.now.wall_ms);
            match decision {
                Decision::Granted { app, container, id, is_am: false } => {
                    self.apps.sessions[app].granted.push((container, id));
                }
                Decision::Granted { container, id, is_am: true, .. } => {
                    self.am_granted(container, id)
                }
                Decision::Ended { container, cause } => {
                    let completion =
                        completion_of(container.id, cause, reported, &mut preempted_for);
                    ended_ams.extend(self.container_ended(container, cause, completion));
                }
                Decision::Preempted(preemption) => {
                    preempted_for = self.note_preemption(&preemption)
                }
                Decision::Stray { node, id } => self.kill_stray(node, id),
                Decision::UnknownCompletion { index } => {
                    reporter.inspect(|&node| self.unknown_completion(node, reported[index].id));
                }
                Decision::Rejected { rejection, .. } => rejected = Some(rejection),
            }
        }
        self.decisions = decisions;
        // These lead to more events for the scheduler, so they wait until this one is dealt with.
        for (node, completion) in ended_ams {
            self.am_container_ended(node, &completion);
        }
        rejected
    }

    /// Lets the cache misses of many decisions overlap.
    #[inline]
    fn prefetch_for(&self, decisions: &[Decision]) {
        for decision in decisions.iter().take(32) {
            match *decision {
                Decision::Granted { app, .. } => self.apps.sessions.prefetch(app),
                Decision::Ended { container, cause: EndCause::Reported { .. } } => {
                    self.apps.sessions.prefetch(container.app)
                }
                Decision::Ended { container, .. } => self.nodes.table.prefetch(container.node),
                _ => {}
            }
        }
    }

    /// Tells the container's node and its AM. If it was the AM's own, returns its end instead.
    #[inline]
    fn container_ended(
        &mut self,
        container: EndedContainer,
        cause: EndCause,
        completion: Completion,
    ) -> Option<(NodeKey, Completion)> {
        let EndedContainer { id, app, node, .. } = container;
        if container.needs_cleanup
            && let Some(orders) = self.nodes.orders(node)
        {
            orders.kill_containers.push(id);
        }
        let reporter = matches!(cause, EndCause::Reported { .. }).then_some(node);
        if container.is_am {
            self.nodes.forget(reporter, id);
            return (cause != EndCause::AttemptEnded).then_some((node, completion));
        }
        if container.was_acquired {
            self.apps.sessions[app].completed.push((completion, reporter));
        } else {
            self.nodes.forget(reporter, id);
        }
        None
    }
}

/// How a container ended, for its AM.
#[inline]
fn completion_of(
    id: ContainerId,
    cause: EndCause,
    reported: &mut [Completion],
    preempted_for: &mut String,
) -> Completion {
    let (exit_status, diagnostics) = match cause {
        EndCause::Reported { index } => {
            (reported[index].exit_status, std::mem::take(&mut reported[index].diagnostics))
        }
        EndCause::Preempted => (exit_status::PREEMPTED, std::mem::take(preempted_for).into()),
        EndCause::NodeShrunk => {
            (exit_status::PREEMPTED, diagnostics::container_aborted(cause).into())
        }
        _ => (exit_status::ABORTED, diagnostics::container_aborted(cause).into()),
    };
    Completion { id, exit_status, diagnostics }
}
