//! The `yarn` command prints the same against ryarn as against the stock ResourceManager,
//! and does what an operator asks.

mod high_availability;
mod normalise;
mod operations;
mod scenario;

use std::fs;
use std::path::Path;

use ryarn_rig::{Driver, Implementation, Sandbox, assert_same};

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

/// Runs a command that must succeed and print each of `texts`, with any white space for a space.
#[track_caller]
fn expect(driver: &mut Driver, command: &str, texts: &[&str]) {
    let printed = driver.yarn(command);
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_printed = |text: &&str| words.contains(text);
    assert!(texts.iter().chain(&["[exit 0]"]).all(is_printed), "{command}:\n{printed}");
}
