//! The number that each activation takes, which keeps container ids apart.

use hadoop_proto::Message;
use hadoop_proto::yarn::EpochProto;
use ryarn_conf::{MAX_EPOCH, Settings};

/// The epochs that a cluster uses, in turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epochs {
    pub(crate) first: u64,
    /// How many; 0 is all.
    range: u64,
}

impl Epochs {
    /// As `yarn.resourcemanager.epoch` and its `range` say.
    pub fn new(settings: &Settings) -> Self {
        Self { first: settings.applications.epoch, range: settings.recovery.epoch_range }
    }

    /// The record that an activation with `epoch` leaves for the next.
    pub(crate) fn record_after(self, epoch: u64) -> Vec<u8> {
        let next = self.after(epoch, 1) as i64;
        EpochProto { epoch: Some(next) }.encode_to_vec()
    }

    pub(crate) fn after(self, epoch: u64, activations: u64) -> u64 {
        let all = MAX_EPOCH + 1 - self.first;
        let range = if self.range == 0 { all } else { self.range.min(all) };
        match (epoch + activations).checked_sub(self.first) {
            Some(taken) => self.first + taken % range,
            None => epoch + activations,
        }
    }
}

pub(crate) fn decode(record: &[u8]) -> Option<u64> {
    let epoch = EpochProto::decode(record).ok()?.epoch?;
    u64::try_from(epoch).ok().filter(|&epoch| epoch <= MAX_EPOCH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epochs_wrap_within_their_range() {
        let next = |first, range, epoch| decode(&Epochs { first, range }.record_after(epoch));
        assert_eq!(next(0, 0, 0), Some(1));
        assert_eq!(next(1000, 10, 1008), Some(1009));
        assert_eq!(next(1000, 10, 1009), Some(1000));
        assert_eq!(next(1000, 0, 7), Some(8));
        assert_eq!(next(5, 0, MAX_EPOCH), Some(5));
    }
}
