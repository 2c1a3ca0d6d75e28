//! `ryarn serve`.

use std::process::ExitCode;

use anyhow::anyhow;
use ryarn_grpc::GrpcPort;
use ryarn_server::{BoundAddresses, ConfSource, Server, starts_waiting};
use ryarn_web::WebPort;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use crate::conf_args::ConfArgs;
use crate::logging;

/// The stores' libraries narrate every step, and we log the failures that they report.
const LOG_LEVELS: &str = "info,fjall=warn,lsm_tree=warn,zookeeper_client=error";

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    conf: ConfArgs,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let source =
        ConfSource { dir: args.conf.dir().map(Into::into), overrides: args.conf.overrides.clone() };
    let mut loaded =
        source.load().map_err(|errors| anyhow!("cannot start on this configuration:\n{errors}"))?;
    logging::start_with(LOG_LEVELS, &loaded.settings.ryarn.log)?;
    for notice in loaded.notices.iter().chain(&loaded.warnings()) {
        warn!("{notice}");
    }
    // Before the ports open, so that whoever sees them open can stop us cleanly.
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Each node and AM takes a descriptor, and the usual soft limit is 1024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        warn!("cannot raise the limit on open files: {error}");
    }
    let is_waiting = starts_waiting(&loaded.settings);
    let port = WebPort::bind(&mut loaded.settings)?.showing(&loaded.configuration);
    let grpc_port = GrpcPort::bind(&loaded.settings)?;
    let mut server = Server::start_from(loaded.settings, source)?;
    let site = port.serve(server.stages())?;
    let grpc = grpc_port.map(|port| port.serve(server.stages()));
    drop(loaded.configuration);
    let BoundAddresses { client, scheduler, tracker, admin } = server.addresses();
    let web = site.address();
    let version = env!("CARGO_PKG_VERSION");
    match is_waiting {
        true => info!(%admin, %web, "ryarn {version} has started"),
        false => info!(%client, %scheduler, %tracker, %admin, %web, "ryarn {version} is serving"),
    }
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = server.failed() => {}
    }
    drop((site, grpc));
    server.stop()?;
    info!("stopped");
    Ok(ExitCode::SUCCESS)
}
