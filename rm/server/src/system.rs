//! What the machine gives: the time, and secrets.

use std::time::SystemTime;

use crate::ServerError;

/// Milliseconds since 1970.
pub fn wall_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

/// Bytes fit for a secret.
pub fn random<const N: usize>() -> Result<[u8; N], ServerError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(ServerError::Randomness)?;
    Ok(bytes)
}
