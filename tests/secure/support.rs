//! What the tests of this binary share.

use ryarn_rig::{Implementation, Kdc, Sandbox, Setup};

pub const RYARN: &str = env!("CARGO_BIN_EXE_ryarn");

pub fn under_test() -> Implementation {
    Implementation::from_env(RYARN)
}

/// A new KDC in `sandbox`, and a ResourceManager's setup with Kerberos and privacy.
pub fn secure(sandbox: &Sandbox) -> (Kdc, Setup) {
    let kdc = Kdc::start(sandbox);
    let mut setup = Setup::new(sandbox, under_test());
    setup.secure(&kdc);
    (kdc, setup)
}
