//! Waiting for a state, with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long one step may take before the rig gives up. Generous, because machines are busy.
pub const STEP_DEADLINE: Duration = Duration::from_secs(90);

/// How long a whole job may take.
pub const JOB_DEADLINE: Duration = Duration::from_secs(300);

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Polls until `probe` succeeds. Its `Err` says what it saw instead, for the panic at the deadline.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Result<T, String>) -> T {
    wait_up_to(STEP_DEADLINE, what, probe)
}

/// Polls until `holds` accepts what `look` returns, and returns that.
#[track_caller]
pub fn wait_until<T: std::fmt::Debug>(
    what: &str,
    mut look: impl FnMut() -> T,
    holds: impl Fn(&T) -> bool,
) -> T {
    wait_for(what, || match look() {
        seen if holds(&seen) => Ok(seen),
        seen => Err(format!("{seen:?}")),
    })
}

/// [`wait_for`] with a deadline of the caller's.
#[track_caller]
pub fn wait_up_to<T>(
    deadline: Duration,
    what: &str,
    mut probe: impl FnMut() -> Result<T, String>,
) -> T {
    let start = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > deadline => {
                panic!("waited {deadline:?} for {what}; last seen: {seen}")
            }
            Err(_) => sleep(POLL_INTERVAL),
        }
    }
}
