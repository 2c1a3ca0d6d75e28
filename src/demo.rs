//! `ryarn demo`.

mod job;
mod lively;
mod master;
mod screen;

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow};
use nm_shim::{NodeOptions, RealNode};
use ryarn_conf::Settings;
use ryarn_server::Server;
use ryarn_web::WebPort;
use tokio::signal::unix::{SignalKind, signal};

use crate::logging;
use job::Job;
use lively::Lively;
use screen::Screen;

const NODES: usize = 3;
const CONTAINERS_PER_NODE: i32 = 2;
const CONTAINER_MB: i64 = 1024;
const STEP_LIMIT: Duration = Duration::from_secs(10);
const SETTINGS: [(&str, &str); 6] = [
    ("yarn.resourcemanager.address", "127.0.0.1:0"),
    ("yarn.resourcemanager.admin.address", "127.0.0.1:0"),
    ("yarn.resourcemanager.resource-tracker.address", "127.0.0.1:0"),
    ("yarn.resourcemanager.scheduler.address", "127.0.0.1:0"),
    ("yarn.resourcemanager.webapp.address", "127.0.0.1:0"),
    ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100"),
];

#[derive(clap::Args, Debug)]
pub struct Args {
    /// How many containers run the command; six fit at a time
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(i32).range(1..=10_000))]
    containers: i32,
    /// After the job, keep the cluster busy until Ctrl-C, so that its web UI has something to show
    #[arg(long)]
    keep_running: bool,
    /// What each container runs: a program with its arguments, or one string for bash
    #[arg(last = true, default_value = r#"echo "Hello from $CONTAINER_ID""#)]
    command: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    logging::start("error")?;
    let (mut interrupt, mut terminate, mut hangup) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
    );
    let mut screen = Screen::new(args.containers);
    let dir = tempfile::TempDir::with_prefix("ryarn-demo-")
        .context("cannot make a temporary directory")?;
    let job = Job::new(&args.command, args.containers, dir.path())?;
    let lively = args.keep_running.then(|| Lively::new(dir.path())).transpose()?;
    let mut settings = match &lively {
        Some(lively) => lively.settings()?,
        None => Settings::from_pairs(SETTINGS).map_err(|errors| anyhow!("{errors}"))?,
    };
    let port = WebPort::bind(&mut settings)?;
    let server = Server::start(settings)?;
    let web = port.serve(server.stages())?;
    let mut nodes = Vec::new();

    let show = async {
        screen.step("ResourceManager", format_args!("listens on {}", server.addresses().client))?;
        let hint = if args.keep_running { "" } else { " (it stays up with --keep-running)" };
        screen.step("Web UI", format_args!("http://{}/cluster{hint}", web.address()))?;
        start_nodes(&server, dir.path(), &mut nodes).await?;
        let each = format_args!("each with room for {CONTAINERS_PER_NODE} containers");
        screen.step("Nodes", format_args!("{NODES} registered, {each}"))?;
        let succeeded = job.run(server.addresses(), &nodes, &mut screen).await?;
        if let Some(lively) = &lively {
            shut_down(&mut nodes).await;
            lively.run(server.addresses(), web.address(), &screen).await?;
        }
        anyhow::Ok(succeeded)
    };
    let by_signal = |kind: SignalKind| Ok(ExitCode::from(128 + kind.as_raw_value() as u8));
    let outcome = tokio::select! {
        succeeded = show => succeeded.map(|all| ExitCode::from(u8::from(!all))),
        _ = interrupt.recv() => by_signal(SignalKind::interrupt()),
        _ = terminate.recv() => by_signal(SignalKind::terminate()),
        _ = hangup.recv() => by_signal(SignalKind::hangup()),
    };
    shut_down(&mut nodes).await;
    drop(web);
    server.stop()?;
    outcome
}

async fn shut_down(nodes: &mut Vec<RealNode>) {
    while let Some(node) = nodes.pop() {
        node.shutdown(STEP_LIMIT).await;
    }
}

/// Fills `nodes` as it goes, so that the caller can shut them down whatever happens.
async fn start_nodes(server: &Server, dir: &Path, nodes: &mut Vec<RealNode>) -> anyhow::Result<()> {
    for _ in 0..NODES {
        let options = NodeOptions {
            memory_mb: CONTAINER_MB * i64::from(CONTAINERS_PER_NODE),
            vcores: CONTAINERS_PER_NODE,
            ..NodeOptions::new(dir)
        };
        nodes.push(RealNode::spawn(server.addresses().tracker, options)?);
    }
    for node in nodes {
        node.registered(STEP_LIMIT).await?;
    }
    Ok(())
}
