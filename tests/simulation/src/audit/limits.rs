//! The limits of queues and users, and the wait after a restart.
//!
//! A container is granted before its AM pulls it, and may be ended before anyone is told. So these
//! are checked in hindsight, counting each container for as long as it is known to have been held.

use ryarn_cluster::{ContainerId, Resource};

use super::{Auditor, Held, Term, Verdict};
use crate::QueueLimits;

/// For the rounding of shares.
const SLACK_MB: f64 = 1.0;

/// A container in a queue's part of the default partition.
struct Use<'a> {
    id: ContainerId,
    held: &'a Held,
    memory_mb: i64,
    is_am: bool,
    user: &'a str,
}

impl Auditor<'_> {
    pub(super) fn check_limits(&self, term: &Term) -> Verdict {
        self.check_wait(term)?;
        for path in self.site().limits.iter().map(|limits| &limits.path) {
            let uses = self.uses(term, path);
            for new in uses
                .iter()
                .filter(|new| !new.held.is_adopted && new.held.until_ms > new.held.since_ms)
            {
                let at_ms = new.held.since_ms;
                let is_counted = |other: &&Use<'_>| {
                    other.held.since_ms + u64::from(other.held.is_adopted) <= at_ms
                        && at_ms < other.held.until_ms
                };
                let Some(limits) = self.widest_limits(term, path, at_ms) else { continue };
                let beside: Vec<_> = uses.iter().filter(is_counted).collect();
                self.check_grant(new, &beside, &limits, self.cluster_mb(term, at_ms)).map_err(
                    |fault| {
                        format!(
                            "{} was granted at {at_ms} ms, though with it {path} has {fault}",
                            new.id
                        )
                    },
                )?;
            }
        }
        Ok(())
    }

    fn check_wait(&self, term: &Term) -> Verdict {
        let longest_ms = term.start_ms + self.settings().scheduler.scheduling_wait_ms;
        let back_ms =
            |node| term.nodes.get(node).map_or(longest_ms, |node| node.joined_ms.min(longest_ms));
        let open_ms = term.awaited.iter().map(back_ms).max().unwrap_or(0);
        match term.held.iter().find(|(_, held)| !held.is_adopted && held.since_ms < open_ms) {
            Some((id, held)) => {
                Err(format!("{id} was granted at {} ms, before the nodes were back", held.since_ms))
            }
            None => Ok(()),
        }
    }

    fn check_grant(
        &self,
        new: &Use<'_>,
        beside: &[&Use<'_>],
        limits: &QueueLimits,
        cluster_mb: f64,
    ) -> Verdict {
        let (used_mb, most_mb) =
            (beside.iter().map(|one| one.memory_mb).sum::<i64>(), limits.maximum * cluster_mb);
        if used_mb as f64 > most_mb + SLACK_MB {
            return Err(format!("{used_mb} MB, and its maximum is {most_mb} MB"));
        }
        if let Some(share) = limits.user_maximum {
            let own = || beside.iter().filter(|one| one.user == new.user).map(|one| one.memory_mb);
            let unit_mb = self.settings().scheduler.minimum_allocation.memory_mb() as f64;
            let most_mb = ((share * cluster_mb + SLACK_MB) / unit_mb).ceil() * unit_mb;
            // A user may pass the limit by one container.
            if (own().sum::<i64>() - own().max().unwrap_or(0)) as f64 > most_mb {
                return Err(format!(
                    "{} MB for {}, whose limit is {most_mb} MB",
                    own().sum::<i64>(),
                    new.user
                ));
            }
        }
        let running = beside.iter().filter(|one| one.is_am).count();
        match limits.most_running.filter(|&most| new.is_am && running > most) {
            Some(most) => Err(format!("{running} running applications, and its limit is {most}")),
            None => Ok(()),
        }
    }

    /// The traffic does not say when a move took effect, so those that may have moved are left out.
    /// So are those with a promise, which no limit binds.
    fn uses<'a>(&'a self, term: &'a Term, path: &str) -> Vec<Use<'a>> {
        let in_queue = term.held.iter().filter_map(|(&id, held)| {
            let (application, granted) =
                (&self.applications[&id.application()], &self.granted[&id]);
            let below = application.queue.as_ref()?.strip_prefix(path)?;
            let is_counted = (below.is_empty() || below.starts_with('.'))
                && application.moved.is_none()
                && !self.scenario.jobs[application.job].is_promised()
                && self.scenario.nodes[granted.node].label.is_none();
            let user = &self.scenario.jobs[application.job].user;
            is_counted.then(|| Use {
                id,
                held,
                memory_mb: granted.size.memory_mb(),
                is_am: granted.is_am,
                user,
            })
        });
        in_queue.collect()
    }

    /// A reservation or an activation outlasts a refresh, so the term's widest limits so far apply.
    fn widest_limits(&self, term: &Term, path: &str, at_ms: u64) -> Option<QueueLimits> {
        let mut in_force = term
            .configurations
            .iter()
            .filter(|(since_ms, _)| *since_ms <= at_ms)
            .map(|&(_, index)| {
                self.scenario.configurations[index].limits.iter().find(|limits| limits.path == path)
            });
        let first = in_force.next()??.clone();
        in_force.try_fold(first, |widest, limits| {
            let limits = limits?;
            Some(QueueLimits {
                maximum: widest.maximum.max(limits.maximum),
                user_maximum: widest.user_maximum.zip(limits.user_maximum).map(|(a, b)| a.max(b)),
                most_running: widest.most_running.zip(limits.most_running).map(|(a, b)| a.max(b)),
                ..widest
            })
        })
    }

    /// The most that the cluster can have had.
    fn cluster_mb(&self, term: &Term, at_ms: u64) -> f64 {
        let joined = term.nodes.iter().filter(|(_, node)| node.joined_ms <= at_ms);
        let total: Resource = joined.map(|(&index, _)| self.scenario.nodes[index].capability).sum();
        total.memory_mb() as f64
    }
}
