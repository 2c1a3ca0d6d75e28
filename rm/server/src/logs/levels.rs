//! The levels in force, which `yarn daemonlog` reads and changes.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ryarn_cluster::Logged;
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::{Registry, reload};

use super::{AUDIT, CONTAINER_AUDIT, SUMMARY};

/// The most targets with a level of their own. Each line that may be on is compared with them.
const MOST_TARGETS: usize = 256;
const LONGEST_TARGET: usize = 200;
const PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.";
/// Hadoop's loggers below [`PACKAGE`], by how their names start, and the targets that stand for them.
const CLASSES: [(&str, &str); 5] = [
    ("RMAuditLogger", AUDIT),
    ("RMAppManager$ApplicationSummary", SUMMARY),
    ("recovery", "ryarn_store"),
    ("webapp", "ryarn_web"),
    ("", "ryarn_server"),
];

static LEVELS: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();
/// Whether [`AUDIT`], [`CONTAINER_AUDIT`] and [`SUMMARY`] are on. The loop asks in every turn.
static OWN_LINES: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// A part of the log with a level of its own: a target of `tracing`, or without one the root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Logger(Option<String>);

impl Logger {
    /// What a target's name, or that of one of Hadoop's loggers, stands for, if anything.
    pub fn named(name: &str) -> Option<Self> {
        if name == "root" || PACKAGE.starts_with(&format!("{name}.")) {
            return Some(Self(None));
        }
        let is_target = (1..=LONGEST_TARGET).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_:".contains(&byte));
        let target = match name.strip_prefix(PACKAGE) {
            Some(class) => CLASSES.iter().find(|(start, _)| class.starts_with(start))?.1,
            None if name.starts_with("org.apache.hadoop.ipc") => "hadoop_proto",
            None => is_target.then_some(name)?,
        };
        Some(Self(Some(target.to_owned())))
    }

    /// Its target, or `root`.
    pub fn name(&self) -> &str {
        self.0.as_deref().unwrap_or("root")
    }

    /// Its level, be that its own or inherited.
    pub fn level(&self) -> LevelFilter {
        let target = self.0.as_deref().unwrap_or_default();
        let levels = [Level::TRACE, Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];
        let lowest = |all: &Targets| levels.into_iter().find(|it| all.would_enable(target, it));
        LEVELS.get().and_then(|handle| handle.with_current(lowest).ok()?).into()
    }

    /// Gives it a level of its own, until the process ends.
    pub fn set_level(&self, level: LevelFilter) -> Result<(), String> {
        let handle = LEVELS.get().ok_or("this process keeps no log")?;
        let mut result = Ok(());
        let change = |targets: &mut Targets| {
            let changed = match &self.0 {
                Some(target) => targets.clone().with_target(target, level),
                None => targets.clone().with_default(level),
            };
            if changed.iter().count() > MOST_TARGETS.max(targets.iter().count()) {
                result =
                    Err(format!("at most {MOST_TARGETS} loggers can have a level of their own"));
            } else {
                note_own_lines(&changed);
                *targets = changed;
            }
        };
        handle.modify(change).map_err(|error| error.to_string())?;
        result
    }
}

pub(super) fn layer(targets: Targets) -> reload::Layer<Targets, Registry> {
    note_own_lines(&targets);
    let (layer, handle) = reload::Layer::new(targets);
    LEVELS.get_or_init(|| handle);
    layer
}

/// The notices that the core is to make.
#[inline]
pub(crate) fn logged() -> Logged {
    let [calls, containers, summaries] = OWN_LINES.each_ref().map(|flag| flag.load(Relaxed));
    // The audit line on an application's end is made from its summary.
    Logged { calls, containers, summaries: summaries || calls }
}

fn note_own_lines(targets: &Targets) {
    for (flag, target) in OWN_LINES.iter().zip([AUDIT, CONTAINER_AUDIT, SUMMARY]) {
        flag.store(targets.would_enable(target, &Level::INFO), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hadoops_loggers_stand_for_targets() {
        let named = |name: &str| Logger::named(name).map(|logger| logger.name().to_owned());
        for (name, target) in [
            ("org.apache.hadoop", "root"),
            (PACKAGE.trim_end_matches('.'), "root"),
            (&format!("{PACKAGE}RMAuditLogger"), AUDIT),
            (&format!("{PACKAGE}RMAppManager"), "ryarn_server"),
            ("org.apache.hadoop.ipc.Server", "hadoop_proto"),
            ("ryarn_server::launcher", "ryarn_server::launcher"),
        ] {
            assert_eq!(named(name).as_deref(), Some(target), "{name}");
        }
        assert_eq!(["org.eclipse.jetty", "", "<b>", "a=b"].map(named), [None, None, None, None]);
    }
}
