//! The examples that end each command's `--help`, and the text of `--version`.

use ryarn_server::HADOOP_VERSION;

pub const RYARN: &str = "Examples:
  ryarn demo
  ryarn check --conf /etc/hadoop/conf
  ryarn serve --conf /etc/hadoop/conf
  ryarn help load";

pub const SERVE: &str = "Examples:
  ryarn serve
  ryarn serve --conf /etc/hadoop/conf
  ryarn serve --conf /etc/hadoop/conf -D ryarn.scheduler.pace=heartbeat";

pub const CHECK: &str = "Examples:
  ryarn check --conf /etc/hadoop/conf
  ryarn check --conf /etc/hadoop/conf --takeover
  ryarn check --conf /etc/hadoop/conf -D yarn.scheduler.capacity.root.etl.capacity=40 --json";

pub const WHY: &str = "Examples:
  ryarn why application_1700000000000_0001
  ryarn why application_1700000000000_0001 -D yarn.resourcemanager.address=localhost:8032";

pub const DEMO: &str = "Examples:
  ryarn demo
  ryarn demo --keep-running
  ryarn demo --containers 20 -- sleep 1";

pub const NODE: &str = "Examples:
  ryarn node
  ryarn node --resource-manager localhost:8031 --memory-mb 4096 --vcores 4";

pub const LOAD: &str = "Examples:
  ryarn load steady --html report.html
  ryarn load --nodes 500 --count 50 --lifetime 2s
  ryarn load --conf /etc/hadoop/conf jobs.toml";

pub const PROVISION: &str = "Examples:
  ryarn provision --state-dir nodes rent small-1 small
  ryarn provision --state-dir nodes release small-1 small";

pub const COMPLETIONS: &str = "Examples:
  ryarn completions bash > /etc/bash_completion.d/ryarn
  ryarn completions zsh > ~/.zfunc/_ryarn
  ryarn completions fish > ~/.config/fish/completions/ryarn.fish";

/// For `--version`; `-V` prints only its first line.
pub fn version() -> &'static str {
    let own = env!("CARGO_PKG_VERSION");
    format!("{own}\nTo NodeManagers it is Hadoop {HADOOP_VERSION}.").leak()
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::Cli;

    #[test]
    fn every_command_has_examples_that_it_takes() {
        let cli = Cli::command();
        for command in cli.get_subcommands().chain([&cli]) {
            let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let text = text.replace("\\\n", " ");
            let examples = text.lines().map(str::trim).filter(|line| line.starts_with("ryarn "));
            let examples: Vec<_> = examples.collect();
            assert!(!examples.is_empty(), "{} has no examples", command.get_name());
            for example in examples.iter().filter(|example| !example.starts_with("ryarn help")) {
                let words = example.split_whitespace().take_while(|word| *word != ">");
                Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
            }
        }
    }
}
