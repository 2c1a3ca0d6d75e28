//! `ryarn check`.

mod shares;
mod text;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use ryarn_conf::{Configuration, Loaded, Origin, Problem, SchedulerKind, Settings, StoreSettings};
use ryarn_server::{Login, StoredState, stored_state};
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
    /// Judge a takeover from a running stock ResourceManager too. This reads its state in
    /// ZooKeeper, and fails if anything blocks the takeover
    #[arg(long)]
    takeover: bool,
}

/// What `check` has found.
struct Report {
    errors: Vec<Problem>,
    notices: Vec<Problem>,
    /// The ports that are open to strangers.
    warnings: Vec<Problem>,
    /// Only if there are no errors.
    settings: Option<Settings>,
    /// What the files show would not come through a takeover. Listed for a site that recovers its
    /// applications, or on request.
    blockers: Option<Vec<Problem>>,
    stored: Option<StoredState>,
}

impl Report {
    fn blocks_takeover(&self) -> bool {
        !self.errors.is_empty()
            || self.blockers.as_ref().is_some_and(|blockers| !blockers.is_empty())
            || self.stored.as_ref().is_some_and(|stored| !stored.blockers.is_empty())
    }
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let report = examine(args)?;
    let output = match args.json {
        true => format!("{:#}\n", report_json(&report)),
        false => text::report(&report),
    };
    match std::io::stdout().write_all(output.as_bytes()) {
        // A reader such as `head` may leave early, which changes no verdict.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ if args.takeover && report.blocks_takeover() => Ok(ExitCode::FAILURE),
        _ if report.errors.is_empty() => Ok(ExitCode::SUCCESS),
        _ => Ok(ExitCode::FAILURE),
    }
}

fn examine(args: &Args) -> anyhow::Result<Report> {
    let (dir, overrides) = (args.conf.dir(), &args.conf.overrides);
    let checked = ryarn_conf::check(dir, overrides);
    let warnings = checked.as_ref().map_or(Vec::new(), Loaded::warnings);
    let (errors, notices, settings, configuration) = match checked {
        Ok(Loaded { settings, mut notices, configuration }) => {
            let mut errors = ryarn_web::check(&settings, &mut notices);
            errors.extend(ryarn_grpc::check(&settings, &mut notices));
            let login = Login::new(&settings).err();
            errors.extend(login.map(|error| configuration.problem(error.key, &error.message)));
            let settings = errors.is_empty().then_some(settings);
            (errors, notices, settings, Some(configuration))
        }
        Err(refused) => {
            (refused.errors.0, refused.notices, None, Configuration::read(dir, overrides).ok())
        }
    };
    let blockers = configuration
        .filter(|configuration| args.takeover || configuration.recovers())
        .map(|configuration| configuration.takeover_blockers());
    let stored = match &settings {
        Some(settings)
            if args.takeover && matches!(settings.recovery.store, StoreSettings::ZooKeeper(_)) =>
        {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            Some(runtime.block_on(stored_state(settings)))
        }
        _ => None,
    };
    Ok(Report { errors, notices, warnings, settings, blockers, stored })
}

fn report_json(report: &Report) -> Value {
    let problems = |problems: &[Problem]| Value::from_iter(problems.iter().map(problem_json));
    let settings = report.settings.as_ref();
    json!({
        "would_start": report.errors.is_empty(),
        "errors": problems(&report.errors),
        "notices": problems(&report.notices),
        "warnings": problems(&report.warnings),
        "scheduler": settings.map(|settings| policy_name(settings.scheduler.kind)),
        "queues": settings.map_or(json!([]), |settings| Tree::new(settings).json()),
        "takeover": report.blockers.as_ref().map(|blockers| json!({
            "is_blocked": report.blocks_takeover(),
            "blockers": problems(blockers),
            "store": report.stored.as_ref().map(|stored| json!({
                "applications": stored.applications,
                "running": stored.running,
                "blockers": stored.blockers,
            })),
        })),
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
