//! YARN's names of states. Those that nothing is ever in here can be asked for all the same.

use ryarn_cluster::{ApplicationState, NodeState};

pub(crate) const APPLICATION_STATES: [(&str, Option<ApplicationState>); 8] = [
    ("NEW", None),
    ("NEW_SAVING", Some(ApplicationState::NewSaving)),
    ("SUBMITTED", None),
    ("ACCEPTED", Some(ApplicationState::Accepted)),
    ("RUNNING", Some(ApplicationState::Running)),
    ("FINISHED", Some(ApplicationState::Finished)),
    ("FAILED", Some(ApplicationState::Failed)),
    ("KILLED", Some(ApplicationState::Killed)),
];

pub(crate) const NODE_STATES: [(&str, Option<NodeState>); 8] = [
    ("NEW", None),
    ("RUNNING", Some(NodeState::Running)),
    ("UNHEALTHY", Some(NodeState::Unhealthy)),
    ("DECOMMISSIONING", Some(NodeState::Decommissioning)),
    ("DECOMMISSIONED", Some(NodeState::Decommissioned)),
    ("LOST", Some(NodeState::Lost)),
    ("REBOOTED", Some(NodeState::Rebooted)),
    ("SHUTDOWN", Some(NodeState::Shutdown)),
];
