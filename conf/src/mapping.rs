//! The Capacity Scheduler's mapping rules. The old and the JSON form both become these.

/// Sends the applications that it matches to a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MappingRule {
    pub matcher: Matcher,
    pub action: MappingAction,
    /// What happens if the action's target is no leaf, and cannot be made one.
    pub fallback: Fallback,
}

/// The applications that a rule is for. The text may be a variable, such as `%user`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Matcher {
    All,
    User(String),
    /// Any of the user's groups.
    Group(String),
    ApplicationName(String),
}

/// What a rule does. Whole segments of a path may be variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MappingAction {
    Place {
        target: String,
        create: bool,
    },
    Reject,
    /// Changes `%default` for the rules that follow.
    SetDefault(String),
}

/// What follows a placement that fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    Skip,
    Reject,
    PlaceDefault,
}

impl MappingRule {
    /// Whether the outcome can depend on the user's groups.
    pub fn uses_groups(&self) -> bool {
        let names_group =
            |text: &str| text.contains("%primary_group") || text.contains("%secondary_group");
        let in_matcher = match &self.matcher {
            Matcher::All => false,
            Matcher::Group(_) => true,
            Matcher::User(text) | Matcher::ApplicationName(text) => names_group(text),
        };
        in_matcher
            || matches!(&self.action, MappingAction::Place { target, .. } | MappingAction::SetDefault(target) if names_group(target))
    }
}

/// The priority of a workflow's applications in one queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkflowPriority {
    /// In lower case, as tags are.
    pub workflow_id: String,
    /// A full path. The entry holds for the queues below it too; the nearest wins.
    pub queue: String,
    pub priority: i32,
}
