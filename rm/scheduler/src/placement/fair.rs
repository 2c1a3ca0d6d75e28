//! The Fair Scheduler's placement rules.

use ryarn_conf::{FairRule, FairRuleKind, FairSettings};

use super::{Found, PlacementRequest, QueueTree, UNSPECIFIED, path_part};

/// The full path that the placement rules give. An error is a rejection.
///
/// The queue may have to be created, and the path may turn out to be no place for a leaf.
pub fn fair_queue(
    settings: &FairSettings,
    request: &PlacementRequest<'_>,
    tree: &dyn QueueTree,
) -> Result<String, String> {
    for rule in &settings.placement_rules {
        if let Some(path) = apply(rule, request, tree)? {
            return Ok(path);
        }
    }
    Err("application rejected by placement rules.".to_owned())
}

/// `None` passes the application on to the next rule.
fn apply(
    rule: &FairRule,
    request: &PlacementRequest<'_>,
    tree: &dyn QueueTree,
) -> Result<Option<String>, String> {
    let PlacementRequest { user, queue, .. } = *request;
    let is_declared =
        |path: &String| matches!(tree.find(path), Found::Queue { is_dynamic: false, .. });
    let is_usable = |path: &String| rule.create || is_declared(path);
    let names = match &rule.kind {
        FairRuleKind::Reject => return Ok(None),
        FairRuleKind::Default(path) => return Ok(Some(path.clone()).filter(is_usable)),
        FairRuleKind::Specified if queue.is_empty() || queue != queue.trim().trim_matches('.') => {
            return Err(format!(
                "{queue:?} is an illegal queue name: it is empty, or has a dot or white space at an end"
            ));
        }
        FairRuleKind::Specified => {
            return Ok((queue != UNSPECIFIED).then(|| under_root(queue)).filter(is_usable));
        }
        FairRuleKind::User => std::slice::from_ref(&user.name),
        FairRuleKind::PrimaryGroup => {
            (user.groups.get(..1)).ok_or_else(|| format!("the user {} has no groups", user.name))?
        }
        FairRuleKind::SecondaryGroupExistingQueue => &user.groups,
    };
    let parent = match &rule.parent {
        None => None,
        Some(parent_rule) => match apply(parent_rule, request, tree)? {
            Some(path) if !matches!(tree.find(&path), Found::Queue { is_leaf: true, .. }) => {
                Some(path)
            }
            _ => return Ok(None),
        },
    };
    let mut paths = names.iter().map(|name| path_part(name.trim())).map(|name| match &parent {
        Some(parent) => format!("{parent}.{name}"),
        None => under_root(&name),
    });
    Ok(match rule.kind {
        FairRuleKind::SecondaryGroupExistingQueue => paths.find(is_declared),
        _ => paths.find(is_usable),
    })
}

/// As in Hadoop, the name `root` is root itself, also for a user of that name.
fn under_root(name: &str) -> String {
    if name == "root" || name.starts_with("root.") {
        name.to_owned()
    } else {
        format!("root.{name}")
    }
}

#[cfg(test)]
mod tests {
    use FairRuleKind::*;

    use super::*;
    use crate::placement::testing::{Paths, principal};

    const TREE: Paths = Paths("root:parent root.etl root.ops:parent root.bob:dynamic");

    fn place(rules: &[FairRule], user: &str, queue: &str) -> String {
        let settings = FairSettings { placement_rules: rules.to_vec(), ..FairSettings::default() };
        let request = PlacementRequest { user: &principal(user), queue, application_name: "" };
        fair_queue(&settings, &request, &TREE).unwrap_or_else(|reason| reason)
    }

    #[test]
    fn by_default_the_named_queue_or_the_users_is_created() {
        let rules = FairSettings::default().placement_rules;
        assert_eq!(place(&rules, "a.b", "default"), "root.a_dot_b");
        assert_eq!(place(&rules, "ann", "root.default"), "root.default");
        assert_eq!(place(&rules, "ann", "x.y"), "root.x.y");
        assert_eq!(place(&rules, "root", "default"), "root");
        for queue in [".x", "x.", " x", ""] {
            assert!(place(&rules, "ann", queue).contains("illegal queue name"));
        }
    }

    #[test]
    fn without_create_only_declared_queues_count() {
        let rules = [Specified, User, SecondaryGroupExistingQueue, Reject]
            .map(|kind| FairRule::new(kind, false));
        assert_eq!(place(&rules, "ann", "etl"), "root.etl");
        assert_eq!(place(&rules, "ann etl ops", "x"), "root.etl");
        assert_eq!(place(&rules, "ann staff bob etl", "x"), "root.etl");
        assert!(place(&rules, "bob", "bob").contains("rejected"));
    }

    #[test]
    fn a_nested_rule_passes_over_a_parent_that_is_a_leaf() {
        let mut nested = FairRule::new(User, true);
        nested.parent = Some(Box::new(FairRule::new(PrimaryGroup, true)));
        let rules = [nested, FairRule::new(Default("root.rest".into()), true)];
        assert_eq!(place(&rules, "ann ops", "x"), "root.ops.ann");
        assert_eq!(place(&rules, "ann new", "x"), "root.new.ann");
        assert_eq!(place(&rules, "ann etl", "x"), "root.rest");
        assert!(place(&rules, "ann", "x").contains("no groups"));
    }
}
