//! The Capacity Scheduler's mapping rules.

use std::borrow::Cow;

use ryarn_conf::{CapacitySettings, Fallback, MappingAction, Matcher};

use super::{Creates, Found, PlacementRequest, QueueTree, UNSPECIFIED, path_part};

/// A user's text can name variables, and each replacement can multiply it.
const MAX_EXPANDED_BYTES: usize = 1 << 16;

/// The full path that the mapping rules give, maybe of a queue to be created. With `None` the
/// submitted queue stands. An error is a rejection.
pub fn capacity_queue(
    settings: &CapacitySettings,
    request: &PlacementRequest<'_>,
    tree: &dyn QueueTree,
) -> Result<Option<String>, String> {
    if settings.mapping_rules.is_empty()
        || request.queue != UNSPECIFIED && !settings.mapping_overrides_queue
    {
        return Ok(None);
    }
    let mut variables = Variables::new(request, tree);
    for (number, rule) in (1..).zip(&settings.mapping_rules) {
        if !variables.matches(&rule.matcher) {
            continue;
        }
        let reject = |reason: String| {
            format!("Application submission was rejected by mapping rule {number}{reason}")
        };
        let fault = match &rule.action {
            MappingAction::Reject => return Err(reject(String::new())),
            MappingAction::SetDefault(queue) => {
                variables.default = variables.in_text(queue).into_owned();
                continue;
            }
            MappingAction::Place { target, create } => {
                match leaf_path(tree, &variables.in_path(target), *create) {
                    Ok(path) => return Ok(Some(path)),
                    Err(fault) => fault,
                }
            }
        };
        match rule.fallback {
            Fallback::Skip => {}
            Fallback::Reject => return Err(reject(format!(": {fault}"))),
            Fallback::PlaceDefault => {
                let default = leaf_path(tree, &variables.default, false);
                return default
                    .map(Some)
                    .map_err(|second| reject(format!(": {fault}, and {second}")));
            }
        }
    }
    Ok(None)
}

/// The full path of `target`, whose first part may be a short name, if it is a leaf or, with
/// `create`, can be made one.
fn leaf_path(tree: &dyn QueueTree, target: &str, create: bool) -> Result<String, String> {
    let refuse = |fault| Err(format!("the queue {target:?} {fault}"));
    let (above, leaf) = target
        .rsplit_once('.')
        .map_or((None, target.trim()), |(above, leaf)| (Some(above.trim()), leaf.trim()));
    let parts: Vec<_> =
        above.into_iter().flat_map(|above| above.split('.')).chain([leaf]).collect();
    if parts.contains(&"") {
        return refuse("has an empty part");
    }
    let path = match tree.find(parts[0]) {
        Found::Missing => return refuse("does not exist"),
        Found::Ambiguous => return refuse("is ambiguous"),
        Found::Queue { path, .. } => [&[path], &parts[1..]].concat().join("."),
    };
    match tree.find(&path) {
        Found::Queue { is_leaf: true, .. } => Ok(path),
        Found::Queue { .. } => refuse("is not a leaf"),
        _ if create && is_creatable(tree, &path) => Ok(path),
        _ => refuse("does not exist"),
    }
}

/// As in Hadoop, the limits on depth and children come later, and reject without a fallback.
fn is_creatable(tree: &dyn QueueTree, path: &str) -> bool {
    let mut above = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0))
        .skip(1)
        .map(|path| tree.find(path));
    match above.next() {
        Some(Found::Queue { creates, .. }) => creates != Creates::No,
        _ => matches!(above.next(), Some(Found::Queue { creates: Creates::V2 { .. }, .. })),
    }
}

struct Variables<'a> {
    request: &'a PlacementRequest<'a>,
    tree: &'a dyn QueueTree,
    user: String,
    primary_group: Option<String>,
    default: String,
}

impl<'a> Variables<'a> {
    fn new(request: &'a PlacementRequest<'a>, tree: &'a dyn QueueTree) -> Self {
        Self {
            request,
            tree,
            user: path_part(&request.user.name),
            primary_group: request.user.groups.first().map(|group| path_part(group)),
            default: "root.default".to_owned(),
        }
    }

    fn matches(&self, matcher: &Matcher) -> bool {
        let PlacementRequest { user, application_name, .. } = *self.request;
        match matcher {
            Matcher::All => true,
            Matcher::User(name) => self.in_text(name) == *user.name,
            Matcher::Group(name) => {
                let name = self.in_text(name);
                user.groups.iter().any(|group| **group == name)
            }
            Matcher::ApplicationName(name) => self.in_text(name) == application_name,
        }
    }

    /// The variables that have one value wherever they stand, longest name first. For a user
    /// without groups, the groups' variables are plain text.
    fn values(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let PlacementRequest { user, queue, application_name } = *self.request;
        let values = [
            ("%secondary_group", (user.groups.len() == 1).then_some("")),
            ("%primary_group", self.primary_group.as_deref()),
            ("%application", Some(application_name)),
            ("%specified", Some(if queue == UNSPECIFIED { "" } else { queue })),
            ("%default", Some(&self.default)),
            ("%user", Some(&self.user)),
        ];
        values.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    /// Replaces variables wherever they stand.
    fn in_text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if !text.contains('%') {
            return text.into();
        }
        let replace = |text: String, (name, value): (&str, &str)| {
            let added_bytes = text.matches(name).count().saturating_mul(value.len());
            if text == name || text.len().saturating_add(added_bytes) <= MAX_EXPANDED_BYTES {
                text.replace(name, value)
            } else {
                text
            }
        };
        self.values().fold(text.to_owned(), replace).into()
    }

    /// Replaces the parts of a path that are variables.
    fn in_path(&self, pattern: &str) -> String {
        let mut path = String::new();
        for part in pattern.trim_end_matches('.').split('.') {
            match self.values().find(|&(name, _)| name == part) {
                Some((_, value)) => path += value,
                None if part == "%secondary_group" && self.primary_group.is_some() => {
                    path += &self.secondary_group(&path)
                }
                None => path += part,
            }
            path.push('.');
        }
        path.pop();
        path
    }

    /// The first group after the primary one that names a queue when it follows `prefix`.
    fn secondary_group(&self, prefix: &str) -> String {
        let mut groups = self.request.user.groups.iter().skip(1).map(|group| path_part(group));
        let exists = |group: &String| {
            matches!(self.tree.find(&format!("{prefix}{group}")), Found::Queue { .. })
        };
        groups.find(exists).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use ryarn_conf::Settings;

    use super::*;
    use crate::placement::testing::{Paths, principal};

    const TREE: Paths = Paths(
        "root:parent root.default root.ops root.p:parent root.p.ops root.p.etl root.users:v1 root.teams:v2",
    );

    fn settings(rules: &[(&str, &str)]) -> CapacitySettings {
        let tree = "root.queues=default,ops,p,users,teams root.default.capacity=1w root.p.queues=ops,etl
            root.users.auto-create-child-queue.enabled=true root.teams.auto-queue-creation-v2.enabled=true";
        let pairs = tree
            .split_whitespace()
            .filter_map(|word| word.split_once('='))
            .chain(rules.iter().copied());
        let pairs = pairs.map(|(key, value)| (format!("yarn.scheduler.capacity.{key}"), value));
        Settings::from_pairs(pairs).unwrap().scheduler.capacity
    }

    fn json(rules: &str) -> CapacitySettings {
        settings(&[
            ("mapping-rule-format", "json"),
            ("queue-mappings-override.enable", "true"),
            ("mapping-rule-json", &format!(r#"{{"rules": [{rules}]}}"#)),
        ])
    }

    /// The path, `-` if the submitted queue stands, or the rejection.
    fn place(settings: &CapacitySettings, user: &str, queue: &str) -> String {
        let request =
            PlacementRequest { user: &principal(user), queue, application_name: "nightly" };
        capacity_queue(settings, &request, &TREE)
            .map_or_else(|reason| reason, |path| path.unwrap_or("-".into()))
    }

    #[test]
    fn old_rules_place_or_fall_back_to_the_default_queue() {
        for (rules, user, path) in [
            ("u:ann:etl", "ann", "root.p.etl"),
            ("u:ann:etl", "bob", "-"),
            ("u:a.b:users.%user", "a.b", "root.users.a_dot_b"),
            ("g:ops:p.ops,u:%user:etl", "ann staff ops", "root.p.ops"),
            ("u:%user:%user,u:%user:etl", "ann", "root.default"),
            ("u:%user:%user", "ops", "root.default"),
            ("u:%user:%user", "p", "root.default"),
            ("u:%user:teams.%primary_group.%user", "ann staff", "root.teams.staff.ann"),
            ("u:%user:users.%primary_group.%user", "ann staff", "root.default"),
            ("u:%user:root.p.%secondary_group", "ann ops x etl", "root.p.etl"),
            ("u:%user:root.p.%secondary_group", "ann etl", "root.default"),
            ("u:%user:teams.%application", "ann", "root.teams.nightly"),
        ] {
            assert_eq!(
                place(&settings(&[("queue-mappings", rules)]), user, "default"),
                path,
                "{rules} for {user}"
            );
        }
    }

    #[test]
    fn a_named_queue_stands_unless_rules_override_it() {
        let mut settings = settings(&[("queue-mappings", "u:%user:etl")]);
        assert_eq!(place(&settings, "ann", "root.default"), "-");
        settings.mapping_overrides_queue = true;
        assert_eq!(place(&settings, "ann", "root.default"), "root.p.etl");
    }

    #[test]
    fn json_rules_skip_reject_and_change_the_default() {
        let settings = json(
            r#"{"type": "user", "matches": "eve", "policy": "reject"},
            {"type": "group", "matches": "ops", "policy": "setDefaultQueue", "value": "root.%primary_group"},
            {"type": "user", "matches": "*", "policy": "specified", "create": false},
            {"type": "user", "matches": "bob", "policy": "user", "fallbackResult": "reject"},
            {"type": "application", "matches": "*", "policy": "reject"},
            {"type": "application", "matches": "nightly", "policy": "user", "fallbackResult": "placeDefault"}"#,
        );
        assert!(place(&settings, "eve", "etl").ends_with("rule 1"));
        assert_eq!(place(&settings, "ann", "etl"), "root.p.etl");
        assert_eq!(place(&settings, "ann", "users.ann"), "root.default");
        assert_eq!(place(&settings, "ann ops", "default"), "root.ops");
        assert!(
            place(&settings, "bob", "default")
                .ends_with("rule 4: the queue \"bob\" does not exist")
        );
        assert!(place(&settings, "ann p ops", "default").ends_with("\"root.p\" is not a leaf"));
    }
}
