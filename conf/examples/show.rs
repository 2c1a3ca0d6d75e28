//! Prints the settings that a configuration directory gives:
//! `cargo run -p ryarn-conf --example show -- conf/examples/queues`.

use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let directory = std::env::args_os().nth(1).map(PathBuf::from);
    match ryarn_conf::load(directory.as_deref(), &[]) {
        Ok(loaded) => {
            loaded.notices.iter().for_each(|notice| eprintln!("{notice}"));
            println!("{:#?}", loaded.settings);
            ExitCode::SUCCESS
        }
        Err(errors) => {
            eprintln!("{errors}");
            ExitCode::FAILURE
        }
    }
}
