//! An application's gang: its tags, its hand-over, its timeout, and why it waits in words.

use ryarn_conf::text::counted;
use ryarn_conf::{GangTags, MOST_GANG_MEMBERS};
use ryarn_scheduler::{AppKey, ContainerKey, Ending, GangCause, GangStatus, Shortage};

use super::Outcome;
use crate::{Allocation, AttemptState, CallError, Cluster, ContainerId, Resource, Submission};

type Members = Vec<(ContainerKey, ContainerId)>;

/// Refuses a submission whose tags for gangs are malformed.
pub(super) fn check_gang_tags(submission: &Submission) -> Result<(), CallError> {
    let refuse =
        |fault| CallError::InvalidSubmission(format!("{} is refused: {fault}", submission.id));
    read_tags(submission).map(drop).map_err(refuse)
}

fn read_tags(submission: &Submission) -> Result<Option<GangTags>, String> {
    GangTags::read(submission.tags.iter().map(String::as_str))
}

impl Cluster {
    /// Another ResourceManager may have accepted tags that are malformed. They count for nothing.
    pub(super) fn pass_on_gang_tags(&mut self, app: AppKey) {
        if let Ok(Some(tags)) = read_tags(&self.apps.sessions[app].submission) {
            self.scheduler.tag_gang(app, tags);
        }
    }

    /// Takes the members of a gang that is not whole out of the allocation buffer, for the caller
    /// to put back. A gang that is whole ends its wait here.
    #[inline]
    pub(super) fn withhold_gang(&mut self, app: AppKey, reply: &mut Allocation) -> Option<Members> {
        let waits = self.scheduler.gang_waits(app) && !self.scheduler.release_gang(app);
        if self.scheduler.take_gang_start(app) {
            self.store_attempt(self.apps.sessions[app].attempt.application, None);
        }
        waits.then(|| self.take_members(app, reply))
    }

    #[cold]
    fn take_members(&mut self, app: AppKey, reply: &mut Allocation) -> Members {
        let containers = &self.scheduler.ledger().containers;
        let is_member = |&mut (key, id): &mut (ContainerKey, ContainerId)| {
            containers.get(key).is_some_and(|held| held.id == id && !held.is_opportunistic())
        };
        let members: Members = self.apps.sessions[app].granted.extract_if(.., is_member).collect();
        // The AM has never heard of the members that are warned. They are in the order of their ids.
        reply.preemption.take_if(|warning| {
            warning.containers.retain(|id| members.binary_search_by_key(id, |it| it.1).is_err());
            warning.containers.is_empty()
        });
        members
    }

    /// Another attempt would only wait as long again, so the application fails.
    pub(crate) fn fail_overdue_gangs(&mut self) {
        for (app, status) in self.scheduler.overdue_gangs(self.clock.now.steady_ms) {
            let id = self.apps.sessions[app].attempt.application;
            let diagnostics = format!(
                "Application {id} failed: its gang of {} did not start within {} ({}): {}",
                containers(status.size),
                span(status.timeout_ms),
                status.timeout_setting,
                self.gang_cause(app, &status),
            );
            let outcome = Outcome { ending: Ending::Failed, diagnostics: diagnostics.into() };
            if let Some(attempt) = self.apps.current_attempt(id) {
                attempt.diagnostics = outcome.diagnostics.clone();
            }
            self.end_attempt(app, AttemptState::Failed, false);
            self.decide_outcome(id, outcome);
        }
    }

    /// `None` unless the application has a gang that waits.
    pub(crate) fn why_gang_waits(&self, app: AppKey) -> Option<String> {
        let status = self.scheduler.gang_status(app, self.clock.now.steady_ms)?;
        let mut text = format!(
            "The gang of {} waits: {}",
            containers(status.size),
            self.gang_cause(app, &status)
        );
        if status.cause != GangCause::Whole {
            let left = span(status.timeout_ms.saturating_sub(status.waited_ms));
            text += &format!(" It times out in {left} ({}).", status.timeout_setting);
        }
        Some(text)
    }

    /// Whole sentences, the first of which follows a colon.
    fn gang_cause(&self, app: AppKey, status: &GangStatus) -> String {
        use GangCause::*;
        let cause = match &status.cause {
            TooFewAsks => format!("its AM has asked for only {}.", status.asked),
            StillAsking => "each call of its AM has asked for more.".into(),
            HeldLikeAnyRequest => {
                let holdups = self.scheduler.explain(app);
                let cause = holdups.first().map(|holdup| self.describe(holdup));
                format!("it is held back like any request. {}", cause.unwrap_or_default())
            }
            CannotFit(shortage) => format!(
                "it cannot fit even if all else ends, so no room is held for it: {}",
                self.shortage(shortage)
            ),
            AwaitsAms(shortage) => {
                format!("it fits only when other AMs have ended: {}", self.shortage(shortage))
            }
            Behind(other) => format!("it does not fit the free room, and {other} has the turn."),
            Yields => "it does not fit the free room, and gives way to requests that have less \
                       than the running gangs of its queue."
                .into(),
            Rests { left_ms } => format!(
                "it gained nothing in its turn, and has given its room back for another {}. \
                 See ryarn.gang.hold-time.",
                span(*left_ms)
            ),
            Gathering(Some(shortage)) => {
                format!("it has the turn, and {}", self.shortage(shortage))
            }
            Gathering(None) => "it has the turn, and no node has room for another member.".into(),
            Next => "it is about to be planned.".into(),
            Whole => "it is whole, and its AM gets it with its next call.".into(),
        };
        cause.trim_end().to_owned() + &self.gang_holds(status)
    }

    fn gang_holds(&self, status: &GangStatus) -> String {
        let GangStatus { members: (members, amount), reserved_nodes, victims, .. } = *status;
        let amount = self.settings.resource_types.format(amount);
        let parts = [
            (members, format!("{} of {amount} in all", containers(members as u64))),
            (reserved_nodes, counted(reserved_nodes as u64, "reserved node")),
            (victims, format!("{} being preempted", containers(victims as u64))),
        ];
        let parts: Vec<_> =
            parts.into_iter().filter(|part| part.0 > 0).map(|part| part.1).collect();
        if parts.is_empty() {
            String::new()
        } else {
            format!(" Held for it: {}.", parts.join(", "))
        }
    }

    fn shortage(&self, shortage: &Shortage) -> String {
        let amount = |amount: &Resource| self.settings.resource_types.format(*amount);
        let beside = |lacking, used: &Resource, bound: String, setting: &Option<String>| {
            let taken = match used.is_zero() {
                true => String::new(),
                false => format!(", of which {} is taken", amount(used)),
            };
            let see = setting.as_ref().map(|it| format!(" See {it}.")).unwrap_or_default();
            format!("it needs {}; {bound}{taken}.{see}", amount(lacking))
        };
        match shortage {
            Shortage::Partition { label, lacking, used, total } => {
                let bound = match &**label {
                    "" => format!("the nodes without a label have {}", amount(total)),
                    label => format!("the nodes with the label {label} have {}", amount(total)),
                };
                beside(lacking, used, bound, &None)
            }
            Shortage::Queue { path, lacking, used, maximum, setting } => {
                let bound = format!("the maximum of the queue {path} is {}", amount(maximum));
                beside(lacking, used, bound, setting)
            }
            Shortage::User { lacking, used, limit, setting } => {
                beside(lacking, used, format!("the user's limit is {}", amount(limit)), setting)
            }
            Shortage::Nodes { wanted, placed, left_over, is_choosy } => format!(
                "the usable nodes{} take {placed} of its {wanted}, and leave out one of {}.",
                if *is_choosy {
                    " that its blacklist, its places and its constraints allow"
                } else {
                    ""
                },
                amount(left_over)
            ),
            Shortage::TooManyMembers => format!("a gang can have {MOST_GANG_MEMBERS} containers."),
        }
    }
}

fn containers(count: u64) -> String {
    counted(count, "container")
}

fn span(ms: u64) -> String {
    format!("{} s", ms.div_ceil(1000))
}
