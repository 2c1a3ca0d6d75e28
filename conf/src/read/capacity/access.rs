//! A queue's ACLs.

use super::Context;
use super::scope::Scope;
use crate::read::reader::Reader;
use crate::read::security::read_acl;
use crate::text::quote;
use crate::{Acl, PriorityAcl, QueueSettings};

pub(super) fn read_acls(
    reader: &mut Reader<'_>,
    context: &Context,
    scope: &Scope<'_>,
    queue: &mut QueueSettings,
) {
    for (setting, acl) in [
        ("acl_submit_applications", &mut queue.submit_acl),
        ("acl_administer_queue", &mut queue.administer_acl),
    ] {
        if let Some(own) = read_acl(reader, &scope.key(setting), context.acls_enabled) {
            *acl = own;
        }
    }
}

/// Entries such as `[user=a,b group=g max_priority=5 default_priority=2]`. Text outside
/// brackets, such as `*`, sets no limit.
pub(super) fn priority_acls(
    reader: &mut Reader<'_>,
    context: &Context,
    scope: &Scope<'_>,
) -> Vec<PriorityAcl> {
    let key = scope.key("acl_application_max_priority");
    let mut starts_with_group = false;
    let entries = reader.parse(&key, |text| {
        let entries = text
            .split('[')
            .skip(1)
            .map(|rest| rest.split_once(']').map_or(rest, |(inside, _)| inside));
        let entries = entries.filter(|entry| !entry.trim().is_empty());
        entries
            .map(|entry| parse_entry(entry, &mut starts_with_group))
            .collect::<Result<Vec<_>, _>>()
    });
    if starts_with_group {
        reader.notice(&key, "as in Hadoop, an entry's first list names users, even after group=");
    }
    let mut entries = entries.unwrap_or_default();
    for entry in &mut entries {
        entry.max_priority = entry.max_priority.min(context.cluster_max_priority);
        if context.acls_enabled && entry.acl.names_groups() {
            reader.needs_groups(&key);
        }
    }
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.max_priority));
    entries
}

fn parse_entry(entry: &str, starts_with_group: &mut bool) -> Result<PriorityAcl, String> {
    let (mut lists, mut max_priority, mut default_priority) = (Vec::new(), None, 0);
    let pairs = entry.split_whitespace().filter_map(|pair| pair.split_once('='));
    for (name, value) in pairs.filter(|(_, value)| !value.is_empty()) {
        let number = || {
            value
                .parse::<i32>()
                .map_err(|_| format!("has {} where a priority belongs", quote(value)))
        };
        match name.to_ascii_lowercase().as_str() {
            "user" => lists.push(value),
            "group" => {
                *starts_with_group |= lists.is_empty();
                lists.push(value);
            }
            "max_priority" => max_priority = Some(number()?),
            "default_priority" => default_priority = number()?.max(0),
            _ => {
                return Err(format!(
                    "has {}, which is not one of user, group, max_priority, default_priority",
                    quote(name)
                ));
            }
        }
    }
    let (Some(users), Some(max_priority)) = (lists.first(), max_priority) else {
        return Err("has an entry without user= or without max_priority=".to_owned());
    };
    Ok(PriorityAcl {
        acl: Acl::from_lists(users, lists.get(1).unwrap_or(&"")),
        max_priority,
        default_priority,
    })
}
