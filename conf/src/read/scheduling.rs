//! The settings that decide who gets which container when, and no others.

use super::reader::Reader;
use super::{capacity, fair, gangs, resource_types, scheduler, security, server, unsupported};
use crate::{Configuration, Origin, Problem, SchedulerKind, Settings};

const QUEUE_STORE: &str = "yarn.scheduler.configuration.store.class";
/// What is said about an unread key is passed on only if it has one of these.
const PREFIXES: [&str; 6] = [
    "yarn.scheduler.",
    "yarn.resource-types.",
    "yarn.resourcemanager.scheduler.monitor.",
    "yarn.resourcemanager.monitor.",
    "ryarn.scheduler.",
    "ryarn.gang.",
];

/// The settings, the errors and the notices. No file but the queues' is opened, no name is looked
/// up, and ACLs are off.
pub(crate) fn settings(configuration: &Configuration) -> (Settings, Vec<Problem>, Vec<Problem>) {
    let reader = &mut Reader::new(configuration);
    let kind = scheduler::kind(reader);
    let resource_types = resource_types::read(reader, kind.unwrap_or_default());
    let mut settings = Settings {
        scheduler: scheduler::common(reader, &resource_types),
        applications: server::applications(reader),
        labels: scheduler::labels(reader),
        resource_types,
        ..Settings::default()
    };
    settings.ryarn.pace = server::pace(reader);
    settings.nodes.heartbeat_interval_ms = server::heartbeat_interval_ms(reader);
    settings.security.groups = security::groups(reader);
    settings.scheduler.kind = kind.unwrap_or_default();
    match kind {
        Some(SchedulerKind::Capacity) => {
            settings.scheduler.capacity = capacity::read(reader, &settings)
        }
        Some(SchedulerKind::Fair) => {
            settings.scheduler.fair = fair::read(reader, &settings.resource_types)
        }
        _ => {}
    }
    settings.ryarn.gangs = gangs::read(reader, &settings.scheduler);
    if reader.string(QUEUE_STORE).is_some_and(|store| store != "file") {
        reader.notice(QUEUE_STORE, "the queues are taken from the files, not from this store");
    }
    if let Some(setting) = reader.groups_needed_by.clone() {
        let message =
            format!("only the groups that this gives count, and {setting} depends on them");
        reader.notice("hadoop.user.group.static.mapping.overrides", message);
    }
    let (errors, mut notices) = reader.finish();
    notices.extend(unread(reader, kind, &settings));
    (settings, errors, notices)
}

/// A slip in a key must not pass for a change that makes no difference.
fn unread(
    reader: &mut Reader<'_>,
    kind: Option<SchedulerKind>,
    settings: &Settings,
) -> Vec<Problem> {
    let unread = reader.unread_keys();
    unsupported::report(reader, kind, &settings.scheduler.capacity.root);
    let (_, mut notices) = reader.finish();
    notices.retain(|notice| {
        let key = notice.key.as_deref().unwrap_or_default();
        let is_ours = PREFIXES.iter().any(|prefix| key.starts_with(prefix));
        is_ours && !key.starts_with("yarn.scheduler.configuration.")
    });
    for key in unread.into_iter().filter(|key| reader.origin(key) == Origin::Override) {
        let reference = format!("${{{key}}}");
        let mut values = reader.configuration.properties().map(|(_, property)| &property.value);
        let is_explained = notices.iter().any(|notice| notice.key.as_deref() == Some(key));
        if !is_explained && !values.any(|value| value.contains(&reference)) {
            let notice = Problem::new(Origin::Override, "ignored: it has no part in a rehearsal");
            notices.push(notice.with_key(key));
        }
    }
    notices
}
