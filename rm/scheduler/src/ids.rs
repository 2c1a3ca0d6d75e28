//! YARN's ids, and the dense keys that stand for things inside the core.

use std::fmt;

use crate::table::dense_key;

/// An application, as clients name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ApplicationId {
    /// When the ResourceManager that issued the id became active.
    pub cluster_timestamp: i64,
    pub number: i32,
}

/// One try at running an application's AM. Numbers start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    pub application: ApplicationId,
    pub number: i32,
}

/// A container. The parts are not nested, which keeps it at 24 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId {
    cluster_timestamp: i64,
    application: i32,
    attempt: i32,
    /// The epoch, then [`Self::EPOCH_SHIFT`] bits that count up from 1 in each attempt.
    pub number: i64,
}

impl ApplicationId {
    /// The attempt with this number.
    pub fn attempt(self, number: i32) -> AttemptId {
        AttemptId { application: self, number }
    }
}

impl AttemptId {
    /// The container with this number.
    pub fn container(self, number: i64) -> ContainerId {
        ContainerId {
            cluster_timestamp: self.application.cluster_timestamp,
            application: self.application.number,
            attempt: self.number,
            number,
        }
    }
}

impl ContainerId {
    /// Where the epoch starts in [`Self::number`].
    pub const EPOCH_SHIFT: u32 = 40;

    /// The application that it belongs to.
    pub fn application(self) -> ApplicationId {
        ApplicationId { cluster_timestamp: self.cluster_timestamp, number: self.application }
    }

    /// The attempt that it was granted to.
    pub fn attempt(self) -> AttemptId {
        self.application().attempt(self.attempt)
    }

    /// Which activation of the ResourceManager granted it.
    pub fn epoch(self) -> i64 {
        self.number >> Self::EPOCH_SHIFT
    }
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster_timestamp, self.number)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ApplicationId { cluster_timestamp, number } = self.application;
        write!(f, "appattempt_{cluster_timestamp}_{number:04}_{:06}", self.number)
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cluster_timestamp, application, attempt, number } = self;
        f.write_str("container_")?;
        if self.epoch() > 0 {
            write!(f, "e{:02}_", self.epoch())?;
        }
        let count = number & ((1 << Self::EPOCH_SHIFT) - 1);
        write!(f, "{cluster_timestamp}_{application:04}_{attempt:02}_{count:06}")
    }
}

dense_key! {
    /// A node. Whoever adds the node chooses the key.
    NodeKey
}
dense_key! {
    /// A live application. Whoever adds the application chooses the key.
    AppKey
}
dense_key! {
    /// A live container.
    ContainerKey
}
dense_key! {
    /// A queue.
    QueueKey
}
dense_key! {
    /// A user of one leaf queue.
    UserKey
}
dense_key! {
    /// The nodes that share a label.
    PartitionKey
}

impl QueueKey {
    /// The queue `root`.
    pub const ROOT: Self = Self(0);
}

impl PartitionKey {
    /// The nodes without a label.
    pub const DEFAULT: Self = Self(0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_print_as_in_yarn() {
        let application = ApplicationId { cluster_timestamp: 17, number: 12345 };
        let attempt = application.attempt(2);
        assert_eq!(application.to_string(), "application_17_12345");
        assert_eq!(attempt.to_string(), "appattempt_17_12345_000002");
        assert_eq!(attempt.container(9).to_string(), "container_17_12345_02_000009");
        let third_epoch = attempt.container((3 << 40) + 9);
        assert_eq!(third_epoch.to_string(), "container_e03_17_12345_02_000009");
        assert_eq!(third_epoch.attempt(), attempt);
    }
}
