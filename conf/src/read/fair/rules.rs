//! `<queuePlacementPolicy>`, and the rules that hold without one.

use super::document::{Node, Values};
use crate::read::reader::Reader;
use crate::text::quote;
use crate::{FairRule, FairRuleKind};

const UNDECLARED: &str = "yarn.scheduler.fair.allow-undeclared-pools";
const USER_AS_DEFAULT: &str = "yarn.scheduler.fair.user-as-default-queue";
const DEFAULT_QUEUE: &str = "root.default";
const NAMES: &str =
    "specified, user, primaryGroup, secondaryGroupExistingQueue, nestedUserQueue, default, reject";

/// The rules that the two switches give.
pub(super) fn implied(reader: &mut Reader<'_>) -> Vec<FairRule> {
    let create = reader.flag(UNDECLARED).unwrap_or(true);
    let mut rules = vec![FairRule::new(FairRuleKind::Specified, create)];
    if reader.flag(USER_AS_DEFAULT).unwrap_or(true) {
        rules.push(FairRule::new(FairRuleKind::User, create));
    }
    if !rules.iter().any(is_terminal) {
        rules.push(FairRule::new(FairRuleKind::Default(DEFAULT_QUEUE.to_owned()), true));
    }
    rules
}

pub(super) fn read(
    values: &mut Values<'_, '_>,
    policy: &Node,
    allows_unreachable: bool,
) -> Vec<FairRule> {
    for key in [UNDECLARED, USER_AS_DEFAULT] {
        if values.reader.flag(key) == Some(false) {
            values.reader.notice(key, "ignored: the allocation file has a <queuePlacementPolicy>");
        }
    }
    let nodes = rule_nodes(values, policy);
    let rules: Vec<_> = nodes.iter().map(|node| read_rule(values, node)).collect();
    let Some(rules) = rules.into_iter().collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    if rules.iter().any(FairRule::uses_groups) {
        values.reader.needs_groups(&format!("<{}> at {}", policy.name, policy.origin));
    }
    if let Some(index) = rules.iter().position(is_terminal).filter(|index| index + 1 < rules.len())
    {
        let message = format!(
            "it can never be reached: rule {} before it settles every application",
            index + 1
        );
        match allows_unreachable {
            true => values.notice(nodes[index + 1], message),
            false => values.error(nodes[index + 1], message),
        }
    }
    if !rules.last().is_some_and(is_terminal) {
        let message = "the last rule must settle every application: reject, or default, user or primaryGroup that may create";
        values.error(nodes.last().unwrap_or(&policy), message);
    }
    rules
}

fn rule_nodes<'n>(values: &mut Values<'_, '_>, node: &'n Node) -> Vec<&'n Node> {
    let children = values.children(node).iter();
    let (rules, others): (Vec<_>, Vec<_>) =
        children.partition(|child| child.name.eq_ignore_ascii_case("rule"));
    others.into_iter().for_each(|other| values.stray(other));
    rules
}

fn read_rule(values: &mut Values<'_, '_>, node: &Node) -> Option<FairRule> {
    let mut rule = read_single(values, node)?;
    let mut inner = rule_nodes(values, node);
    let Some(parent_node) = inner.pop() else {
        if node.attribute("name") == Some("nestedUserQueue") {
            values
                .error(node, "nestedUserQueue needs a <rule> inside, which gives the parent queue");
            return None;
        }
        return Some(rule);
    };
    for unused in inner.into_iter().chain(&parent_node.children) {
        values.notice(unused, "ignored: a rule has one inner rule, the last, and that has none");
    }
    let parent = read_single(values, parent_node)?;
    let fault = match (&rule.kind, &parent.kind) {
        (FairRuleKind::Specified | FairRuleKind::Default(_) | FairRuleKind::Reject, _) => {
            "the rule around it takes no inner rule"
        }
        (_, FairRuleKind::Reject) => "reject cannot be an inner rule",
        _ if parent_node.attribute("name") == Some("nestedUserQueue") => {
            "nestedUserQueue cannot be an inner rule"
        }
        (outer, inner) if outer == inner => {
            "an inner rule must be of another kind than the one around it"
        }
        _ => {
            rule.parent = Some(Box::new(parent));
            return Some(rule);
        }
    };
    values.error(parent_node, fault);
    None
}

fn read_single(values: &mut Values<'_, '_>, node: &Node) -> Option<FairRule> {
    let kind = match node.attribute("name").unwrap_or("") {
        "specified" => FairRuleKind::Specified,
        "user" | "nestedUserQueue" => FairRuleKind::User,
        "primaryGroup" => FairRuleKind::PrimaryGroup,
        "secondaryGroupExistingQueue" => FairRuleKind::SecondaryGroupExistingQueue,
        "default" => FairRuleKind::Default(default_queue(values, node)),
        "reject" => FairRuleKind::Reject,
        other => {
            values.error(node, format!("the name {} is not one of {NAMES}", quote(other)));
            return None;
        }
    };
    let create = node.attribute("create").unwrap_or("").to_ascii_lowercase();
    if !["", "true", "false"].contains(&create.as_str()) {
        values.notice(node, format!("create={} is taken as false", quote(&create)));
    }
    Some(FairRule::new(kind, create.is_empty() || create == "true"))
}

fn default_queue(values: &mut Values<'_, '_>, node: &Node) -> String {
    match node.attribute("queue").unwrap_or("") {
        "" => DEFAULT_QUEUE.to_owned(),
        name if name != name.trim().trim_matches('.') => {
            values.notice(
                node,
                format!("{} is not a queue's name, so {DEFAULT_QUEUE} is used", quote(name)),
            );
            DEFAULT_QUEUE.to_owned()
        }
        name if name == "root" || name.starts_with("root.") => name.to_owned(),
        name => format!("root.{name}"),
    }
}

/// Whether Hadoop takes it that no application gets past the rule.
fn is_terminal(rule: &FairRule) -> bool {
    let settles = match rule.kind {
        FairRuleKind::Reject => true,
        FairRuleKind::Specified | FairRuleKind::SecondaryGroupExistingQueue => false,
        FairRuleKind::User | FairRuleKind::PrimaryGroup | FairRuleKind::Default(_) => rule.create,
    };
    settles && rule.parent.as_deref().is_none_or(is_terminal)
}
