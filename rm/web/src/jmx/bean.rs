//! Beans, and the averages in them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ryarn_cluster::Resource;
use ryarn_server::host_name;
use serde::ser::{Serialize, Serializer};
use serde_json::Value;

use super::pattern::Name;

/// Hadoop's period of sampling.
const PERIOD: Duration = Duration::from_secs(10);
/// Ports that are chosen anew in each term leave keys behind.
const MOST_AVERAGES: usize = 1000;

pub(super) struct Bean {
    pub name: Name,
    /// After `name` and `modelerType`, which come first.
    pub fields: Vec<(String, Value)>,
}

/// Each average is over the time since the scrape that last renewed it, as Hadoop's is over a period.
#[derive(Clone, Default)]
pub(crate) struct Averages(Arc<Mutex<HashMap<String, Sample>>>);

#[derive(Default)]
struct Sample {
    taken: Option<Instant>,
    total: f64,
    count: f64,
    average: f64,
}

impl Bean {
    /// One of Hadoop's sources of metrics.
    pub fn source(name: Name, context: &str) -> Self {
        let kind = name.source();
        let mut bean = Self::new(name, &kind);
        bean.set("tag.Context", context).set("tag.Hostname", host_name());
        bean
    }

    pub fn new(name: Name, kind: &str) -> Self {
        let fields = [("name", name.to_string()), ("modelerType", kind.into())];
        Self { name, fields: fields.map(|(key, value)| (key.into(), value.into())).into() }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.fields.push((key.into(), value.into()));
        self
    }

    /// With the digits that Java prints for a `float`.
    pub fn float(&mut self, key: &str, value: f32) -> &mut Self {
        self.set(key, value.to_string().parse().unwrap_or(0.0))
    }

    /// `NAMEMB` and `NAMEVCores`.
    pub fn resource(&mut self, name: &str, resource: Resource) -> &mut Self {
        self.set(&format!("{name}MB"), resource.memory_mb());
        self.set(&format!("{name}VCores"), resource.vcores())
    }

    /// `NAMENumOps` and `NAMEAvgTime`.
    pub fn rate(&mut self, name: &str, count: u64, average_ms: f64) -> &mut Self {
        self.set(&format!("{name}NumOps"), count).set(&format!("{name}AvgTime"), average_ms)
    }
}

impl Serialize for Bean {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.fields.iter().map(|(key, value)| (key, value)))
    }
}

impl Averages {
    /// The recent growth of `total` for each of `count`. Without any, the last average stands.
    pub(super) fn recent(&self, key: &str, total: f64, count: f64) -> f64 {
        let mut samples = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if samples.len() > MOST_AVERAGES {
            samples.clear();
        }
        let sample = samples.entry(key.into()).or_default();
        // Counters start again with each term as active.
        if count < sample.count || total < sample.total {
            *sample = Sample::default();
        }
        if count > sample.count && sample.taken.is_none_or(|taken| taken.elapsed() >= PERIOD) {
            let average = (total - sample.total) / (count - sample.count);
            *sample = Sample { taken: Some(Instant::now()), total, count, average };
        }
        sample.average
    }
}
