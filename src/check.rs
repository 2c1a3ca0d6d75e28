//! `ryarn check`.

mod shares;
mod text;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use ryarn_conf::{Origin, Problem, SchedulerKind, Settings};
use serde_json::{Value, json};

use self::shares::Tree;
use crate::conf_args::ConfArgs;

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    conf: ConfArgs,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

/// What `check` has found.
struct Report {
    errors: Vec<Problem>,
    notices: Vec<Problem>,
    /// Only if there are no errors.
    settings: Option<Settings>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let report = match ryarn_conf::check(args.conf.dir(), &args.conf.overrides) {
        Ok(loaded) => {
            Report { errors: Vec::new(), notices: loaded.notices, settings: Some(loaded.settings) }
        }
        Err(refused) => {
            Report { errors: refused.errors.0, notices: refused.notices, settings: None }
        }
    };
    let output = match args.json {
        true => format!("{:#}\n", report_json(&report)),
        false => text::report(&report),
    };
    match std::io::stdout().write_all(output.as_bytes()) {
        // A reader such as `head` may leave early, which changes no verdict.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ if report.errors.is_empty() => Ok(ExitCode::SUCCESS),
        _ => Ok(ExitCode::FAILURE),
    }
}

fn report_json(report: &Report) -> Value {
    let problems = |problems: &[Problem]| Value::from_iter(problems.iter().map(problem_json));
    let settings = report.settings.as_ref();
    json!({
        "would_start": report.errors.is_empty(),
        "errors": problems(&report.errors),
        "notices": problems(&report.notices),
        "scheduler": settings.map(|settings| policy_name(settings.scheduler.kind)),
        "queues": settings.map_or(json!([]), |settings| Tree::new(settings).json()),
    })
}

fn problem_json(problem: &Problem) -> Value {
    let (source, file, line) = match &problem.origin {
        Origin::File { path, line } => ("file", Some(path.to_string_lossy()), *line),
        Origin::Override => ("override", None, None),
        Origin::Default => ("default", None, None),
    };
    json!({
        "source": source,
        "file": file,
        "line": line,
        "key": problem.key,
        "message": problem.message,
        "nearest_key": problem.nearest_key,
    })
}

fn policy_name(kind: SchedulerKind) -> &'static str {
    match kind {
        SchedulerKind::Capacity => "capacity",
        SchedulerKind::Fair => "fair",
        SchedulerKind::Fifo => "fifo",
    }
}
