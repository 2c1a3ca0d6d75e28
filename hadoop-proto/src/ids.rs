//! Constructors and text forms (`Display`, `FromStr`) for the id messages.

use std::fmt;
use std::str::FromStr;

use crate::yarn::{ApplicationAttemptIdProto, ApplicationIdProto, ContainerIdProto, NodeIdProto};

/// A container id holds a counter in this many low bits, and the epoch above them.
pub const EPOCH_SHIFT: u32 = 40;
const COUNTER_MASK: i64 = (1 << EPOCH_SHIFT) - 1;

/// Text that is not an id of the expected kind.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not an id of the form {form}")]
pub struct ParseIdError {
    text: String,
    form: &'static str,
}

impl ApplicationIdProto {
    /// Application number `id` of the ResourceManager that became active at `cluster_timestamp`.
    pub fn new(cluster_timestamp: i64, id: i32) -> Self {
        Self { id: Some(id), cluster_timestamp: Some(cluster_timestamp) }
    }
}

impl ApplicationAttemptIdProto {
    /// Attempt number `attempt`, counted from 1.
    pub fn new(application: ApplicationIdProto, attempt: i32) -> Self {
        Self { application_id: Some(application), attempt_id: Some(attempt) }
    }
}

impl ContainerIdProto {
    /// `id` is the epoch shifted left by [`EPOCH_SHIFT`], plus a counter.
    pub fn new(attempt: ApplicationAttemptIdProto, id: i64) -> Self {
        Self { app_id: None, app_attempt_id: Some(attempt), id: Some(id) }
    }
}

impl NodeIdProto {
    /// The node that registered as `host:port`.
    pub fn new(host: impl Into<String>, port: i32) -> Self {
        Self { host: Some(host.into()), port: Some(port) }
    }
}

impl fmt::Display for ApplicationIdProto {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster_timestamp(), self.id())
    }
}

impl fmt::Display for ApplicationAttemptIdProto {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let app = self.application_id.unwrap_or_default();
        let (timestamp, attempt) = (app.cluster_timestamp(), self.attempt_id());
        write!(f, "appattempt_{timestamp}_{:04}_{attempt:06}", app.id())
    }
}

impl fmt::Display for ContainerIdProto {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("container_")?;
        let epoch = self.id() >> EPOCH_SHIFT;
        if epoch > 0 {
            write!(f, "e{epoch:02}_")?;
        }
        let attempt = self.app_attempt_id.unwrap_or_default();
        let app = attempt.application_id.unwrap_or_default();
        write!(f, "{}_{:04}_", app.cluster_timestamp(), app.id())?;
        write!(f, "{:02}_{:06}", attempt.attempt_id(), self.id() & COUNTER_MASK)
    }
}

impl fmt::Display for NodeIdProto {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host(), self.port())
    }
}

impl FromStr for ApplicationIdProto {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parsed = text.strip_prefix("application_").and_then(application);
        parsed.ok_or_else(|| not_an_id(text, "application_TIMESTAMP_NUMBER"))
    }
}

impl FromStr for ApplicationAttemptIdProto {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parsed = text.strip_prefix("appattempt_").and_then(attempt);
        parsed.ok_or_else(|| not_an_id(text, "appattempt_TIMESTAMP_NUMBER_ATTEMPT"))
    }
}

impl FromStr for ContainerIdProto {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parsed = text.strip_prefix("container_").and_then(container);
        parsed.ok_or_else(|| not_an_id(text, "container_[eEPOCH_]TIMESTAMP_NUMBER_ATTEMPT_COUNTER"))
    }
}

fn application(text: &str) -> Option<ApplicationIdProto> {
    let (timestamp, id) = text.split_once('_')?;
    Some(ApplicationIdProto::new(timestamp.parse().ok()?, id.parse().ok()?))
}

fn attempt(text: &str) -> Option<ApplicationAttemptIdProto> {
    let (app, number) = text.rsplit_once('_')?;
    Some(ApplicationAttemptIdProto::new(application(app)?, number.parse().ok()?))
}

fn container(text: &str) -> Option<ContainerIdProto> {
    let (epoch, text) = match text.strip_prefix('e') {
        Some(rest) => rest.split_once('_')?,
        None => ("0", text),
    };
    let (owner, counter) = text.rsplit_once('_')?;
    let base = i64::from(epoch.parse::<u32>().ok()?).checked_mul(1 << EPOCH_SHIFT)?;
    let counter = counter.parse().ok().filter(|n| (0..=COUNTER_MASK).contains(n))?;
    Some(ContainerIdProto::new(attempt(owner)?, base | counter))
}

fn not_an_id(text: &str, form: &'static str) -> ParseIdError {
    let text = text.chars().take(100).collect();
    ParseIdError { text, form }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_forms() {
        let app = ApplicationIdProto::new(1_700_000_000_000, 1);
        let attempt = ApplicationAttemptIdProto::new(app, 2);
        assert_eq!(app.to_string(), "application_1700000000000_0001");
        assert_eq!(attempt.to_string(), "appattempt_1700000000000_0001_000002");
        let container = |id| ContainerIdProto::new(attempt, id).to_string();
        assert_eq!(container(7), "container_1700000000000_0001_02_000007");
        assert_eq!(container((3 << 40) + 7), "container_e03_1700000000000_0001_02_000007");
    }

    #[test]
    fn ids_survive_a_round_trip() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let app = ApplicationIdProto::new(rng.i64(0..), rng.i32(0..));
            let attempt = ApplicationAttemptIdProto::new(app, rng.i32(0..));
            let container = ContainerIdProto::new(attempt, rng.i64(0..) >> rng.u32(0..63));
            assert_eq!(app.to_string().parse(), Ok(app));
            assert_eq!(attempt.to_string().parse(), Ok(attempt));
            assert_eq!(container.to_string().parse(), Ok(container));
        }
    }

    #[test]
    fn malformed_ids_are_refused() {
        for text in ["", "application_1", "application_1_2_3", "application_1_2147483648"] {
            assert!(text.parse::<ApplicationIdProto>().is_err(), "{text}");
        }
        for tail in ["1_1_1", "e_1_1_1_1", "e8388608_1_1_1_1", "1_1_1_-1", "1_1_1_1099511627776"] {
            let parsed = format!("container_{tail}").parse::<ContainerIdProto>();
            assert!(parsed.is_err(), "{tail}");
        }
    }
}
