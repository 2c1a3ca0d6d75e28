//! `ryarn node`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::value_parser;
use nm_shim::{NodeOptions, RealNode};
use ryarn_conf::Configuration;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use crate::conf_args::ConfArgs;
use crate::logging;

const TRACKER_KEY: &str = "yarn.resourcemanager.resource-tracker.address";
const TRACKER_PORT: u16 = 8031;
const DEFAULT_PATIENCE_MS: i64 = 15 * 60_000;
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(5);

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    conf: ConfArgs,
    /// The ResourceManager's resource tracker [default: from the configuration, or 127.0.0.1:8031]
    #[arg(long, value_name = "HOST:PORT")]
    resource_manager: Option<String>,
    /// The address to listen on and to register under
    #[arg(long, value_name = "HOST", default_value = "127.0.0.1")]
    bind: String,
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// The memory to offer [default: from the configuration, or 8192]
    #[arg(long, value_name = "MB", value_parser = value_parser!(i64).range(1..))]
    memory_mb: Option<i64>,
    /// The vcores to offer [default: from the configuration, or 8]
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(1..))]
    vcores: Option<i32>,
    /// Where containers run and their logs stay [default: a new temporary folder]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    logging::start("info")?;
    let conf = Configuration::read(args.conf.dir(), &args.conf.overrides)
        .map_err(|errors| anyhow!("cannot start on this configuration:\n{errors}"))?;
    let (tracker, patience) = (tracker(args, &conf)?, patience(&conf)?);
    let mut options = options(args, &conf)?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    options.work_dir = match &args.work_dir {
        Some(dir) => dir.clone(),
        None => (tempfile::TempDir::with_prefix("ryarn-node-"))
            .context("cannot make a work directory")?
            .keep(),
    };
    let work_dir = options.work_dir.clone();
    let outcome = async {
        let node = RealNode::spawn(&tracker, options)?;
        info!("node {} works in {}", node.id(), work_dir.display());
        let outcome = tokio::select! {
            _ = terminate.recv() => Ok(ExitCode::SUCCESS),
            _ = interrupt.recv() => Ok(ExitCode::SUCCESS),
            error = node.resource_manager_lost(patience) => Err(error),
        };
        if !node.shutdown(SHUTDOWN_LIMIT).await {
            warn!("could not unregister from {tracker}");
        }
        info!("stopped");
        outcome
    };
    let outcome = outcome.await;
    if args.work_dir.is_none() {
        // This fails, as it should, if there are logs in it.
        let _ = std::fs::remove_dir(work_dir);
    }
    Ok(outcome?)
}

fn tracker(args: &Args, conf: &Configuration) -> anyhow::Result<String> {
    let (address, source) = match &args.resource_manager {
        Some(address) => (address.clone(), "--resource-manager".to_owned()),
        None => (setting(conf, TRACKER_KEY)?.unwrap_or_default(), source(conf, TRACKER_KEY)),
    };
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port.parse().unwrap_or(0)),
        _ => (address.as_str(), TRACKER_PORT),
    };
    let is_host = !host.is_empty() && !host.contains(['/', ' ', ',']);
    ensure!(is_host && port > 0, "{source}: {address:?} is not HOST:PORT");
    Ok(format!("{host}:{port}"))
}

/// How long the ResourceManager may be out of reach. As in Hadoop, -1 is for ever.
fn patience(conf: &Configuration) -> anyhow::Result<Duration> {
    let own = setting(conf, "yarn.nodemanager.resourcemanager.connect.max-wait.ms")?;
    let general = setting(conf, "yarn.resourcemanager.connect.max-wait.ms")?;
    let patience_ms: i64 = own.or(general).unwrap_or(DEFAULT_PATIENCE_MS);
    Ok(u64::try_from(patience_ms).map_or(Duration::MAX, Duration::from_millis))
}

fn options(args: &Args, conf: &Configuration) -> anyhow::Result<NodeOptions> {
    let mut options = NodeOptions::new("");
    (options.host, options.port) = (args.bind.clone(), args.port);
    // Hadoop's own files say -1 for "the default".
    let memory_mb = setting(conf, "yarn.nodemanager.resource.memory-mb")?.filter(|&mb| mb != -1);
    let vcores = setting(conf, "yarn.nodemanager.resource.cpu-vcores")?.filter(|&n| n != -1);
    options.memory_mb = args.memory_mb.or(memory_mb).unwrap_or(options.memory_mb);
    options.vcores = args.vcores.or(vcores).unwrap_or(options.vcores);
    if let Some(names) = setting::<String>(conf, "yarn.nodemanager.env-whitelist")? {
        options.inherited_variables = names.split(',').map(|name| name.trim().into()).collect();
    }
    Ok(options)
}

/// A key's value, unless it is missing or blank.
fn setting<T>(conf: &Configuration, key: &str) -> anyhow::Result<Option<T>>
where
    T: FromStr<Err: std::fmt::Display>,
{
    let text = conf.get(key).map_err(|error| anyhow!("{}: {error}", source(conf, key)))?;
    let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
    let parse = |text: &str| {
        let value = text.parse();
        value.map_err(|error| anyhow!("{}: cannot read {text:?}: {error}", source(conf, key)))
    };
    text.map(parse).transpose()
}

fn source(conf: &Configuration, key: &str) -> String {
    match conf.property(key) {
        Some(property) => format!("{}: {key}", property.origin),
        None => key.to_owned(),
    }
}
