//! How long a job takes on each node type, and what that costs.

use std::collections::{BTreeMap, VecDeque};

use ryarn_conf::text::quote;
use ryarn_conf::{NodeType, SlaSettings};
use serde::{Deserialize, Serialize};

use crate::Terms;
use crate::agreement::Choice;

const HOUR_MS: u128 = 3_600_000;
/// Beyond any deadline, and far from overflow.
const LONGEST_RUN_MS: f64 = 1e11;
/// One odd run cannot move an estimate by more than this factor.
const LARGEST_CORRECTION: f64 = 10.0;
/// How many names a refusal lists.
const LISTED_NAMES: usize = 20;

/// What finished runs have shown, by job kind and node type.
#[derive(Debug, Default)]
pub(crate) struct Registry(BTreeMap<(String, String), Runs>);

/// The last runs of a kind on a type, each as a multiple of its declared time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Runs {
    pub kind: String,
    pub node_type: String,
    ratios: VecDeque<f64>,
}

impl Registry {
    /// How many nodes a job needs, and its time and price on each type that it can run on.
    pub fn estimate(
        &self,
        settings: &SlaSettings,
        terms: &Terms,
    ) -> Result<(usize, Vec<Choice>), String> {
        let kind = look_up(&settings.job_kinds, "job kind", &terms.kind)?;
        let data = terms.data_set.as_ref().map(|it| look_up(&settings.data_sets, "data set", it));
        let data = data.transpose()?;
        if data.is_none() && kind.run_times.values().any(|time| time.per_gb_ms > 0.0) {
            return Err(format!("the job kind {} needs the tag sla.data=", terms.kind));
        }
        let size_gb = data.map_or(0.0, |data| data.size_gb);
        let location = data.and_then(|data| data.location.as_ref());
        let choice = |node_type: &NodeType| {
            let time = kind.run_times.get(&node_type.name)?;
            let is_remote = location.is_some() && location != node_type.location.as_ref();
            let fetched_mb = if is_remote { size_gb * 1024.0 / kind.nodes as f64 } else { 0.0 };
            let fetch_ms = 1000.0 * fetched_mb / settings.transfer_mb_per_sec;
            let declared_ms = time.fixed_ms + time.per_gb_ms * size_gb + fetch_ms;
            let correction = self.correction(settings, &terms.kind, &node_type.name);
            let run_ms = whole_ms(declared_ms * correction * settings.safety_factor);
            Some(Choice {
                node_type: node_type.name.clone(),
                declared_ms: whole_ms(declared_ms),
                run_ms,
                price_micros: price_micros(node_type, run_ms * kind.nodes as u64),
            })
        };
        Ok((kind.nodes, settings.node_types.iter().filter_map(choice).collect()))
    }

    /// Takes in a run, and keeps the last `most`.
    pub fn learn(&mut self, kind: &str, choice: &Choice, took_ms: u64, most: usize) -> &Runs {
        let (kind, node_type) = (kind.to_owned(), choice.node_type.clone());
        let entry = self.0.entry((kind.clone(), node_type.clone()));
        let runs = entry.or_insert(Runs { kind, node_type, ratios: VecDeque::new() });
        let ratio = took_ms as f64 / choice.declared_ms as f64;
        runs.ratios.push_back(ratio.clamp(1.0 / LARGEST_CORRECTION, LARGEST_CORRECTION));
        runs.ratios.drain(..runs.ratios.len().saturating_sub(most));
        runs
    }

    pub fn restore(&mut self, runs: Runs) {
        self.0.insert((runs.kind.clone(), runs.node_type.clone()), runs);
    }

    /// The slowest of the last runs counts, and the declared time stands in for those that are
    /// missing. So an estimate rises at once, and falls only when all of them agree.
    fn correction(&self, settings: &SlaSettings, kind: &str, node_type: &str) -> f64 {
        let runs = self.0.get(&(kind.to_owned(), node_type.to_owned()));
        let ratios = runs.into_iter().flat_map(|runs| runs.ratios.iter().rev().copied());
        ratios.chain([1.0]).take(settings.learning_runs).reduce(f64::max).unwrap_or(1.0)
    }
}

/// What one node of a type costs for a time, pro rata.
pub(crate) fn price_micros(node_type: &NodeType, ms: u64) -> u64 {
    let micros = (node_type.price_per_hour_micros as u128 * ms as u128).div_ceil(HOUR_MS);
    micros.try_into().unwrap_or(u64::MAX)
}

fn whole_ms(ms: f64) -> u64 {
    ms.clamp(1.0, LONGEST_RUN_MS).round() as u64
}

fn look_up<'a, T>(all: &'a BTreeMap<String, T>, what: &str, name: &str) -> Result<&'a T, String> {
    all.get(name).ok_or_else(|| {
        let mut names: Vec<_> = all.keys().map(String::as_str).take(LISTED_NAMES).collect();
        names.extend((all.len() > LISTED_NAMES).then_some("and more"));
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        format!("there is no {what} {} (known: {known})", quote(name))
    })
}
