//! A bound on the calls under way. They outlive a caller who gives up, and may try again.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

/// What a call counts as, at least.
const UNIT_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub(crate) struct Running {
    units: Arc<Semaphore>,
    most_units: u32,
}

impl Running {
    pub fn new(most_bytes: usize) -> Self {
        let most_units = (most_bytes / UNIT_BYTES).clamp(1, u32::MAX as usize >> 3) as u32;
        Self { units: Arc::new(Semaphore::new(most_units as usize)), most_units }
    }

    /// A request that is larger than the whole bound runs alone.
    pub fn admit(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Status> {
        let units = bytes.div_ceil(UNIT_BYTES).clamp(1, self.most_units as usize) as u32;
        let full = |_| Status::unavailable("too many calls are under way");
        Arc::clone(&self.units).try_acquire_many_owned(units).map_err(full)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_count_by_their_size_until_they_end() {
        let running = Running::new(3 * UNIT_BYTES);
        let calls = [0, UNIT_BYTES + 1].map(|bytes| running.admit(bytes).unwrap());
        assert_eq!(running.admit(0).unwrap_err().code(), tonic::Code::Unavailable);
        drop(calls);
        assert!(running.admit(usize::MAX).is_ok());
    }
}
