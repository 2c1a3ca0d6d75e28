//! Runs one scenario twice and compares the two transcripts.

use std::fmt::{Debug, Display};
use std::path::Path;

use hadoop_proto::ipc::client::Error;
use ryarn_rig::{Addresses, Implementation, ResourceManager, Sandbox, Setup, assert_same};

/// A line for each case, with what came of it.
#[derive(Default)]
pub struct Transcript(String);

pub fn compare(
    name: &str,
    configure: impl Fn(&mut Setup),
    scenario: impl Fn(Addresses, &mut Transcript),
) {
    let sandbox = Sandbox::exclusive(name);
    let tested = Implementation::from_env(env!("CARGO_BIN_EXE_ryarn"));
    let [expected, actual] =
        [("stock", Implementation::Stock), ("tested", tested)].map(|(side, implementation)| {
            let mut setup = Setup::new(&sandbox, implementation);
            setup.name = side.to_owned();
            configure(&mut setup);
            let resource_manager = ResourceManager::start(setup);
            let mut transcript = Transcript::default();
            scenario(resource_manager.addresses(), &mut transcript);
            // Kept whatever the result, to read beside the diff.
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{side}.txt"));
            std::fs::write(kept, &transcript.0).unwrap();
            transcript.0
        });
    assert_same(&expected, &actual);
}

impl Transcript {
    pub fn note(&mut self, case: &str, outcome: impl Display) {
        self.0 += &format!("{case}: {outcome}\n");
    }

    /// Notes a value, or an exception by its class and error code. Messages may differ.
    pub fn result<T: Debug>(&mut self, case: &str, result: Result<T, Error>) {
        match result {
            Ok(value) => self.note(case, format!("{value:?}")),
            Err(Error::Remote { class_name, code, fatal, .. }) => {
                let ending = if fatal { ", fatal" } else { "" };
                self.note(case, format!("{class_name}, {code:?}{ending}"));
            }
            Err(other) => panic!("{case}: {other}"),
        }
    }

    /// Notes whether a call failed, and with what.
    pub fn outcome<T>(&mut self, case: &str, result: Result<T, Error>) {
        self.result(case, result.map(|_| format_args!("success")));
    }
}
