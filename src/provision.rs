//! `ryarn provision`: a provisioning command whose rented nodes are processes on this machine.
//!
//! Each node has a folder. It holds the lock in there while it runs, and runs while the file with
//! its address is there. So no process id is kept, which could come to mean another process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::value_parser;
use nm_shim::{NodeOptions, RealNode};

use crate::logging;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// How long a node outlasts its ResourceManager.
const PATIENCE: Duration = Duration::from_secs(120);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(5);

#[derive(clap::Args, Debug)]
pub struct Args {
    /// Holds a folder for each node, with its log and its containers' logs
    #[arg(long, value_name = "DIR")]
    state_dir: PathBuf,
    /// The ResourceManager's resource tracker
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8031")]
    resource_manager: String,
    /// The memory that a node offers
    #[arg(long, value_name = "MB", default_value_t = 8192, value_parser = value_parser!(i64).range(1..))]
    memory_mb: i64,
    /// The vcores that a node offers
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(i32).range(1..))]
    vcores: i32,
    task: Task,
    /// The machine's name
    name: String,
    /// The node type and its label, which make no difference here
    #[arg(value_name = "TYPE LABEL")]
    rest: Vec<String>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Task {
    /// Start the node unless it runs, and print its address
    Rent,
    /// Stop the node if it runs
    Release,
    #[value(hide = true)]
    Run,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let is_name = args.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    ensure!(is_name && !args.name.is_empty(), "{:?} is not of letters, digits and -", args.name);
    let dir = args.state_dir.join(&args.name);
    let done = match args.task {
        Task::Rent => rent(args, &dir).map(|address| println!("{address}")),
        Task::Release => release(&dir),
        Task::Run => run_node(args, &dir),
    };
    done.with_context(|| format!("the node in {}", dir.display()))?;
    Ok(ExitCode::SUCCESS)
}

fn rent(args: &Args, dir: &Path) -> anyhow::Result<String> {
    fs::create_dir_all(dir)?;
    if lock_file(dir)?.try_lock().is_err() {
        return Ok(fs::read_to_string(dir.join("address"))?);
    }
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["provision", "run", &args.name, "--resource-manager", &args.resource_manager]);
    command.args([format!("--memory-mb={}", args.memory_mb), format!("--vcores={}", args.vcores)]);
    command.arg("--state-dir").arg(&args.state_dir).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(File::create(dir.join("log"))?);
    let mut address = String::new();
    BufReader::new(command.spawn()?.stdout.context("it has no output")?).read_line(&mut address)?;
    ensure!(!address.is_empty(), "it did not start: {}", fs::read_to_string(dir.join("log"))?);
    Ok(address.trim().to_owned())
}

fn release(dir: &Path) -> anyhow::Result<()> {
    match fs::remove_file(dir.join("address")) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => Ok(removed.and_then(|()| lock_file(dir)?.lock())?),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run_node(args: &Args, dir: &Path) -> anyhow::Result<()> {
    logging::start("info")?;
    let (lock, address) = (lock_file(dir)?, dir.join("address"));
    lock.try_lock().context("it is running already")?;
    let (memory_mb, vcores) = (args.memory_mb, args.vcores);
    let options = NodeOptions { memory_mb, vcores, ..NodeOptions::new(dir.join("work")) };
    let node = RealNode::spawn(&args.resource_manager, options)?;
    fs::write(&address, node.id().to_string())?;
    println!("{}", node.id());
    let released = async {
        while address.exists() {
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
    };
    tokio::select! {
        () = released => {}
        cause = node.resource_manager_lost(PATIENCE) => tracing::info!("{cause}"),
    }
    node.shutdown(SHUTDOWN_LIMIT).await;
    Ok(())
}

fn lock_file(dir: &Path) -> std::io::Result<File> {
    File::options().create(true).append(true).open(dir.join("lock"))
}
