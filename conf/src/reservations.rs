//! The settings of advance reservations.

use crate::Acl;

const HOUR_MS: i64 = 3_600_000;

/// The `yarn.resourcemanager.reservation-system.*` keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReservationSettings {
    /// Whether the queues' reservation ACLs count.
    pub acls_enabled: bool,
    /// Every recurrence's period must divide it.
    pub longest_period_ms: i64,
    /// Whether a reservation is placed near its arrival, not its deadline.
    pub favours_early: bool,
}

/// A leaf whose guarantee can be reserved: in YARN's words, a plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Reservable {
    /// The most of the guarantee that one user may have reserved at any time.
    pub instantaneous_share: f32,
    /// The same, on average over `window_ms`.
    pub average_share: f32,
    /// Also how long a reservation is kept after its end.
    pub window_ms: i64,
    /// How far ahead reservations are dropped when the guarantee has shrunk.
    pub enforcement_window_ms: i64,
    /// Whether applications outlive their reservation, as best-effort work.
    pub moves_on_expiry: bool,
    pub submit_acl: Acl,
    pub list_acl: Acl,
    pub administer_acl: Acl,
}

impl Default for ReservationSettings {
    fn default() -> Self {
        Self { acls_enabled: false, longest_period_ms: 24 * HOUR_MS, favours_early: true }
    }
}

impl Default for Reservable {
    fn default() -> Self {
        Self {
            instantaneous_share: 1.0,
            average_share: 1.0,
            window_ms: 24 * HOUR_MS,
            enforcement_window_ms: HOUR_MS,
            moves_on_expiry: true,
            submit_acl: Acl::everyone(),
            list_acl: Acl::everyone(),
            administer_acl: Acl::everyone(),
        }
    }
}
