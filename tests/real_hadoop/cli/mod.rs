//! The `yarn` command prints the same against ryarn as against the stock ResourceManager.

mod normalise;
mod scenario;

use std::fs;
use std::path::Path;

use ryarn_rig::{Implementation, Sandbox, assert_same};

use crate::support::under_test;

#[test]
fn yarn_commands_print_what_they_print_against_stock() {
    let sandbox = Sandbox::exclusive("cli");
    let [expected, actual] = [("stock", Implementation::Stock), ("tested", under_test())].map(
        |(name, implementation)| {
            let (raw, normalised) = scenario::run(&sandbox, name, implementation);
            // Kept whatever the result, to read beside the diff.
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR"));
            fs::write(kept.join(format!("cli-{name}.txt")), raw).unwrap();
            fs::write(kept.join(format!("cli-{name}-normalised.txt")), &normalised).unwrap();
            normalised
        },
    );
    assert_same(&expected, &actual);
}
