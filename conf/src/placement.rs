//! The settings of placement constraints and resource profiles.

/// The key that turns resource profiles on.
pub const PROFILES_ENABLED: &str = "yarn.resourcemanager.resource-profiles.enabled";

/// How SchedulingRequests are served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlacementSettings {
    pub handler: PlacementHandler,
    /// How often the processor tries a request before it rejects it.
    pub retry_attempts: u32,
}

/// Who places SchedulingRequests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlacementHandler {
    /// Nobody: a call that has one fails.
    Disabled,
    /// They wait their turn among the other asks.
    Scheduler,
    /// They are placed when the AM calls, or rejected.
    Processor,
}

impl PlacementHandler {
    /// The key that chooses it.
    pub const KEY: &str = "yarn.resourcemanager.placement-constraints.handler";
}

impl Default for PlacementSettings {
    fn default() -> Self {
        Self { handler: PlacementHandler::Disabled, retry_attempts: 3 }
    }
}
