//! Hadoop's XML configuration as typed, validated settings.
//!
//! Files become a [`Configuration`] of keys and text, which `read` turns into [`Settings`].
//! Whatever it leaves unread is looked up in the table of `unsupported`.

mod addresses;
mod applications;
mod auth_to_local;
mod capacity;
mod configuration;
mod containers;
mod defaults;
mod delegation;
mod exposure;
mod fair;
mod files;
mod gangs;
mod grpc;
mod http;
mod kerberos;
mod logs;
mod mapping;
mod mutable_queues;
mod nodes;
mod placement;
mod preemption;
mod problem;
mod properties;
mod read;
mod recovery;
mod reservations;
mod resource;
mod resource_types;
mod rest;
mod security;
mod settings;
mod sla;
pub mod text;
mod tls;
mod variables;
mod xml;

use std::path::Path;

pub use addresses::*;
pub use applications::*;
pub use auth_to_local::AuthToLocal;
pub use capacity::*;
pub use configuration::{Configuration, Property};
pub use containers::*;
pub use delegation::*;
pub use fair::*;
pub use gangs::*;
pub use grpc::GrpcSettings;
pub use http::*;
pub use kerberos::*;
pub use logs::*;
pub use mapping::*;
pub use mutable_queues::*;
pub use nodes::*;
pub use placement::*;
pub use preemption::*;
pub use problem::{Errors, Keyed, Origin, Problem};
pub use read::Templates;
pub use recovery::*;
pub use reservations::*;
pub use resource::*;
pub use resource_types::*;
pub use rest::*;
pub use security::*;
pub use settings::*;
pub use sla::*;
pub use tls::*;
pub use variables::ExpansionError;

/// A configuration on which the ResourceManager can start.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub settings: Settings,
    /// What is set but has no effect, or not the one that it seems to have, by file and line.
    pub notices: Vec<Problem>,
    pub configuration: Configuration,
}

/// Reads the files of `conf_dir` and lays `overrides` (`-D key=value`) over them.
///
/// Without a directory no file is read, and the addresses default to loopback.
pub fn load(conf_dir: Option<&Path>, overrides: &[(String, String)]) -> Result<Loaded, Errors> {
    check(conf_dir, overrides).map_err(|refused| refused.errors)
}

/// Like [`load`], with `queues` in place of all the Capacity Scheduler's keys.
pub fn load_with_queues(
    conf_dir: Option<&Path>,
    overrides: &[(String, String)],
    queues: &QueueProperties,
) -> Result<Loaded, Errors> {
    judge(Configuration::load(conf_dir, overrides, Some(queues))).map_err(|refused| refused.errors)
}

/// Like [`load`], for a rehearsal: only what decides scheduling is read and judged. All else keeps
/// its default, so the settings are not fit to serve with.
pub fn load_scheduling(
    conf_dir: Option<&Path>,
    overrides: &[(String, String)],
) -> Result<Loaded, Errors> {
    let (configuration, faults) = Configuration::load_scheduling(conf_dir, overrides);
    judge_with(read::scheduling::settings, configuration, faults).map_err(|refused| refused.errors)
}

/// An override as a command line has it: `KEY=VALUE`.
pub fn parse_override(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value.into())),
        _ => Err("write it as KEY=VALUE".into()),
    }
}

/// A configuration on which the ResourceManager cannot start.
#[derive(Clone, Debug)]
pub struct Refused {
    pub errors: Errors,
    pub notices: Vec<Problem>,
}

/// Like [`load`], but a refusal has the notices too.
pub fn check(conf_dir: Option<&Path>, overrides: &[(String, String)]) -> Result<Loaded, Refused> {
    judge(Configuration::load(conf_dir, overrides, None))
}

fn judge(
    (configuration, faults): (Configuration, configuration::Faults),
) -> Result<Loaded, Refused> {
    judge_with(read::settings, configuration, faults)
}

fn judge_with(
    read: impl Fn(&Configuration) -> (Settings, Vec<Problem>, Vec<Problem>),
    configuration: Configuration,
    mut faults: configuration::Faults,
) -> Result<Loaded, Refused> {
    let (settings, mut errors, mut notices) = read(&configuration);
    if faults.capacity_file_is_cut {
        // What seems wrong with half a queue tree may be right in the whole.
        let is_of_tree = |key: &str| {
            key.starts_with("yarn.scheduler.capacity.root.")
                || key.starts_with("yarn.scheduler.") && key.contains("mapping")
        };
        for problems in [&mut errors, &mut notices] {
            problems.retain(|problem| !problem.key.as_deref().is_some_and(is_of_tree));
        }
    }
    errors.append(&mut faults.errors);
    notices.append(&mut faults.notices);
    problem::sort(&mut errors);
    problem::sort(&mut notices);
    if !errors.is_empty() {
        return Err(Refused { errors: Errors(errors), notices });
    }
    Ok(Loaded { settings, notices, configuration })
}

impl Configuration {
    /// Reads the files and judges none of their values, for a program that needs only a few keys.
    pub fn read(conf_dir: Option<&Path>, overrides: &[(String, String)]) -> Result<Self, Errors> {
        let (configuration, faults) = Self::load(conf_dir, overrides, None);
        if faults.errors.is_empty() { Ok(configuration) } else { Err(Errors(faults.errors)) }
    }

    /// Where the ResourceManager listens. No other key is judged, so this serves a client of any
    /// ResourceManager, whatever else its files ask for. Of a highly available group, it is the
    /// first member.
    pub fn addresses(&self) -> Result<Addresses, Errors> {
        Ok(self.all_addresses()?.swap_remove(0))
    }

    /// The same for each member of a highly available group, in the order in which to try them.
    pub fn all_addresses(&self) -> Result<Vec<Addresses>, Errors> {
        read::addresses(self)
    }

    /// How a client authenticates to the ResourceManager. No other key is judged.
    pub fn client_security(&self) -> Result<ClientSecurity, Errors> {
        read::kerberos::client(self)
    }

    /// A fault in the value of `key` that only its use has shown.
    pub fn problem(&self, key: &str, message: &str) -> Problem {
        let origin = self.property(key).map_or(Origin::Default, |property| property.origin.clone());
        Problem::new(origin, message).with_key(key)
    }

    /// Whether applications survive a restart, so that a takeover is worth judging.
    pub fn recovers(&self) -> bool {
        read::takeover::recovers(self)
    }

    /// The settings under which running jobs would not come unharmed through a takeover from a
    /// stock ResourceManager.
    pub fn takeover_blockers(&self) -> Vec<Problem> {
        read::takeover::blockers(self)
    }
}

impl Settings {
    /// Settings from keys and values alone, validated like files. Notices are dropped.
    ///
    /// ```
    /// let pairs = [("yarn.scheduler.minimum-allocation-mb", "512")];
    /// let settings = ryarn_conf::Settings::from_pairs(pairs).unwrap();
    /// assert_eq!(settings.scheduler.minimum_allocation.memory_mb(), 512);
    /// ```
    pub fn from_pairs<K: AsRef<str>, V: AsRef<str>>(
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self, Errors> {
        let pairs: Vec<_> = pairs
            .into_iter()
            .map(|(key, value)| (key.as_ref().to_owned(), value.as_ref().to_owned()))
            .collect();
        Ok(load(None, &pairs)?.settings)
    }
}
