//! Mapping rules in the old form, the check of their targets, and workflow priorities.

use std::collections::HashMap;

use super::{PREFIX, json_rules};
use crate::read::reader::Reader;
use crate::text::quote;
use crate::{
    AutoCreate, Fallback, MappingAction, MappingRule, Matcher, QueueSettings, WorkflowPriority,
};

const ENGINES: &str = "yarn.scheduler.queue-placement-rules";
const USER_RULES: &str = "yarn.scheduler.capacity.queue-mappings";
const NAME_RULES: &str = "yarn.scheduler.queue-placement-rules.app-name";
const VARIABLES: [&str; 6] =
    ["%user", "%primary_group", "%secondary_group", "%application", "%specified", "%default"];
/// Each submission may run them all.
const MAX_RULES: usize = 100_000;

/// The rules. Their targets are checked against `root`, if the tree was free of errors.
pub(super) fn rules(reader: &mut Reader<'_>, root: Option<&QueueSettings>) -> Vec<MappingRule> {
    for engine in reader.list(ENGINES).unwrap_or_default() {
        if !["user-group", "app-name"].contains(&engine.as_str()) {
            let message = format!(
                "{} is not user-group or app-name, and Java classes cannot be loaded",
                quote(&engine)
            );
            reader.error(ENGINES, message);
        }
    }
    let format_key = format!("{PREFIX}mapping-rule-format");
    let sources = match reader.choice(&format_key, &[("legacy", false), ("json", true)]) {
        Some(true) => vec![json_rules::read(reader)],
        _ => [USER_RULES, NAME_RULES].map(|key| (key, legacy_rules(reader, key))).into(),
    };
    let has_rules = sources.iter().any(|(_, rules)| !rules.is_empty());
    let queues = root.filter(|_| has_rules).map(Queues::new);
    for (key, rules) in &sources {
        if rules.len() > MAX_RULES {
            reader.error(key, format!("there are more than {MAX_RULES} rules"));
            continue;
        }
        if rules.iter().any(MappingRule::uses_groups) {
            reader.needs_groups(key);
        }
        for (number, rule) in (1..).zip(rules) {
            if let (MappingAction::Place { target, .. }, Some(queues)) = (&rule.action, &queues)
                && let Err(fault) = queues.check_target(target)
            {
                reader
                    .error(key, format!("the target of rule {number}, {}, {fault}", quote(target)));
            }
        }
    }
    sources.into_iter().flat_map(|(_, rules)| rules).collect()
}

pub(super) fn workflow_priorities(reader: &mut Reader<'_>) -> Vec<WorkflowPriority> {
    let key = format!("{PREFIX}workflow-priority-mappings");
    let switch = format!("{key}-override.enable");
    let mut priorities = Vec::new();
    for entry in reader.list(&key).unwrap_or_default() {
        if let [workflow, queue, priority] = fields(&entry)[..]
            && let Ok(priority) = priority.parse()
        {
            priorities.push(WorkflowPriority {
                workflow_id: workflow.to_lowercase(),
                queue: queue.to_owned(),
                priority,
            });
        } else {
            reader.error(&key, format!("{} is not workflow:queue:priority", quote(&entry)));
        }
    }
    if reader.flag(&switch) != Some(true) && !priorities.is_empty() {
        reader.notice(&key, format!("ignored: {switch} is not true"));
        priorities.clear();
    }
    priorities
}

fn legacy_rules(reader: &mut Reader<'_>, key: &str) -> Vec<MappingRule> {
    let mut rules = Vec::new();
    for entry in reader.list(key).unwrap_or_default() {
        let (matcher, target) = match (key, &fields(&entry)[..]) {
            (USER_RULES, &["u", "%user", target]) => (Matcher::All, target),
            (USER_RULES, &["u", user, target]) => (Matcher::User(user.to_owned()), target),
            (USER_RULES, &["g", group, target]) => (Matcher::Group(group.to_owned()), target),
            (NAME_RULES, &[name, target]) => (Matcher::ApplicationName(name.to_owned()), target),
            _ => {
                let form =
                    if key == USER_RULES { "u:user:queue or g:group:queue" } else { "name:queue" };
                reader.error(key, format!("{} is not {form}", quote(&entry)));
                continue;
            }
        };
        rules.push(MappingRule {
            matcher,
            action: MappingAction::Place { target: target.to_owned(), create: true },
            fallback: Fallback::PlaceDefault,
        });
    }
    rules
}

fn fields(entry: &str) -> Vec<&str> {
    entry.split(':').map(str::trim).filter(|field| !field.is_empty()).collect()
}

/// The declared queues by path and by short name. A name that several have stands for none.
struct Queues<'a>(HashMap<&'a str, Option<&'a QueueSettings>>);

impl<'a> Queues<'a> {
    fn new(root: &'a QueueSettings) -> Self {
        let mut queues = HashMap::new();
        for queue in root.walk().skip(1) {
            queues.insert(queue.path.as_str(), Some(queue));
            queues
                .entry(queue.name.as_str())
                .and_modify(|found| *found = None)
                .or_insert(Some(queue));
        }
        queues.insert("root", Some(root));
        Self(queues)
    }

    /// Judges a target as far as its first variable. The error completes a sentence about it.
    fn check_target(&self, target: &str) -> Result<(), String> {
        let parts: Vec<_> = target.split('.').collect();
        let fixed = parts.iter().take_while(|part| !VARIABLES.contains(part)).count();
        if parts[..fixed].contains(&"") {
            return Err("has an empty part".to_owned());
        }
        let Some((first, rest)) = parts[..fixed].split_first() else {
            return Ok(());
        };
        let mut queue = match self.0.get(first) {
            Some(Some(queue)) => *queue,
            Some(None) => {
                return Err(format!("is ambiguous: several queues are called {}", quote(first)));
            }
            None => {
                return Err(format!("does not exist: no queue is called {}", quote(first)));
            }
        };
        let mut missing = rest.len();
        for name in rest {
            let Some(&Some(child)) = self.0.get(format!("{}.{name}", queue.path).as_str()) else {
                break;
            };
            (queue, missing) = (child, missing - 1);
        }
        let has_variable = fixed < parts.len();
        match (missing, &queue.auto_create) {
            (0, _) if has_variable && queue.is_leaf() => {
                Err(format!("lies under {}, which is a leaf", queue.path))
            }
            (0, _) if !has_variable && !queue.is_leaf() => Err("is not a leaf".to_owned()),
            (0, _) | (1, AutoCreate::V1 { .. } | AutoCreate::V2 { .. }) => Ok(()),
            (2, AutoCreate::V2 { .. }) if !has_variable => Ok(()),
            _ => Err(format!("does not exist, and {} cannot create it", queue.path)),
        }
    }
}
