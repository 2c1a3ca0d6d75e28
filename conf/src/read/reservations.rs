//! The keys of advance reservations: the system's, and those of a Capacity queue.

use super::reader::Reader;
use super::security::read_acl;
use crate::{Reservable, ReservationSettings};

pub(super) const ENABLE: &str = "yarn.resourcemanager.reservation-system.enable";
const PREFIX: &str = "yarn.resourcemanager.reservation-system.";
const LONGEST_SPAN_MS: i64 = 10 * 365 * 86_400_000;
/// By setting, the ends of the names of Hadoop's classes whose work ryarn does.
const BUILT_IN: [(&str, &[&str]); 3] = [
    ("reservation-agent", &[".GreedyReservationAgent", ".AlignedPlannerWithGreedy"]),
    ("reservation-policy", &[".CapacityOverTimePolicy"]),
    ("reservation-planner", &[".SimpleCapacityReplanner"]),
];

/// `None` if the system is off.
pub(super) fn system(reader: &mut Reader<'_>) -> Option<ReservationSettings> {
    is_enabled(reader).then_some(())?;
    let default = ReservationSettings::default();
    Some(ReservationSettings {
        acls_enabled: acls_enabled(reader),
        longest_period_ms: reader
            .integer(&format!("{PREFIX}max-periodicity"), 1000..=LONGEST_SPAN_MS)
            .unwrap_or(default.longest_period_ms),
        favours_early: reader
            .flag(&format!("{PREFIX}favor-early-allocation"))
            .unwrap_or(default.favours_early),
    })
}

pub(super) fn is_enabled(reader: &mut Reader<'_>) -> bool {
    reader.flag(ENABLE) == Some(true)
}

/// A Capacity leaf's rules, if it is reservable. `key` gives the key of one of its settings.
pub(super) fn leaf(
    reader: &mut Reader<'_>,
    path: &str,
    key: impl Fn(&str) -> String,
) -> Option<Reservable> {
    let switch = key("reservable");
    (reader.is_set(&switch) && is_enabled(reader) && reader.flag(&switch)?).then_some(())?;
    if let Some(fault) = path_fault(path) {
        reader.error(&switch, fault);
    }
    let (mut rules, acls_enabled) = (Reservable::default(), acls_enabled(reader));
    for (setting, share) in [
        ("instantaneous-max-capacity", &mut rules.instantaneous_share),
        ("average-capacity", &mut rules.average_share),
    ] {
        *share = reader.float(&key(setting), 0.0..=100.0).map_or(*share, |percent| percent / 100.0);
    }
    for (setting, ms) in [
        ("reservation-window", &mut rules.window_ms),
        ("reservation-enforcement-window", &mut rules.enforcement_window_ms),
    ] {
        *ms = reader.integer(&key(setting), 1..=LONGEST_SPAN_MS).unwrap_or(*ms);
    }
    for (setting, acl) in [
        ("acl_submit_reservations", &mut rules.submit_acl),
        ("acl_list_reservations", &mut rules.list_acl),
        ("acl_administer_reservations", &mut rules.administer_acl),
    ] {
        if let Some(own) = read_acl(reader, &key(setting), acls_enabled) {
            *acl = own;
        }
    }
    rules.moves_on_expiry = reader.flag(&key("reservation-move-on-expiry")).unwrap_or(true);
    for (setting, _) in BUILT_IN {
        if let Some(notice) = reader.string(&key(setting)).and_then(|it| class_notice(setting, &it))
        {
            reader.notice(&key(setting), notice);
        }
    }
    Some(rules)
}

/// What to say of the class that an agent, a policy or a planner is set to, unless it is built in.
pub(super) fn class_notice(setting: &str, class: &str) -> Option<String> {
    let (_, known) = BUILT_IN.iter().find(|(name, _)| *name == setting)?;
    let is_built_in = known.iter().any(|name| class.ends_with(name));
    (!is_built_in).then(|| format!("ignored: ryarn works as {} does", &known[0][1..]))
}

/// The path names a node in ZooKeeper.
pub(super) fn path_fault(path: &str) -> Option<&'static str> {
    path.contains(|it: char| it == '/' || it.is_control())
        .then_some("the path of a reservable queue can have no / and no control character")
}

fn acls_enabled(reader: &mut Reader<'_>) -> bool {
    ["yarn.acl.reservation-enable", "yarn.acl.enable"]
        .iter()
        .all(|key| reader.flag(key) == Some(true))
}
