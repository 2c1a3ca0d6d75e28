//! The log's lines on nodes, applications and attempts.
//!
//! Text from peers is written with `?`, which quotes it, so that it cannot forge a line.

use ryarn_cluster::{ApplicationState, AttemptState, Fate, NodeState, Notice};
use tracing::{debug, info, warn};

use crate::logs::{audit, summary};

pub fn log(notice: &Notice) {
    match notice {
        Notice::Node {
            address,
            state: state @ (NodeState::Lost | NodeState::Unhealthy),
            cause,
        } => {
            warn!(node = %address.id, ?cause, "node is {state:?}");
        }
        Notice::Node { address, state, cause } => {
            info!(node = %address.id, ?cause, "node is {state:?}")
        }
        Notice::Application { id, user, queue, state, diagnostics }
            if *state >= ApplicationState::Finished =>
        {
            info!(%id, ?user, ?queue, ?diagnostics, "application is {state:?}");
        }
        Notice::Application { id, user, queue, state, .. } => {
            info!(%id, ?user, ?queue, "application is {state:?}")
        }
        Notice::Attempt { id, state: AttemptState::Failed, diagnostics } => {
            info!(%id, ?diagnostics, "attempt failed")
        }
        Notice::Attempt { id, state, .. } => debug!(%id, "attempt is {state:?}"),
        Notice::Preemption { fate, victim, gainer, diagnostics } => {
            let what = match fate {
                Fate::Observed => "container would be preempted",
                Fate::Warned => "container is to be preempted",
                Fate::Killed => "container is preempted",
            };
            info!(id = %victim, %gainer, ?diagnostics, "{what}");
        }
        Notice::SchedulingResumed { waited_ms, missing_nodes } => {
            info!(waited_ms, missing_nodes, "scheduling resumes")
        }
        Notice::ReservationDropped { id, plan } => {
            warn!(%id, queue = ?plan, "a reservation is dropped, because its queue has shrunk")
        }
        Notice::Sla { is_warning: true, text } => warn!("{}", text.escape_debug()),
        Notice::Sla { text, .. } => info!("{}", text.escape_debug()),
        Notice::Audit(audited) => audit::application(audited),
        Notice::Summary(summary) => {
            audit::application_end(summary);
            summary::write(summary);
        }
        Notice::KeyRolled { kind, id } => info!(id, "a new {kind:?} master key is in use"),
    }
}
