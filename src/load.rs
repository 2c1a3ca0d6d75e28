//! `ryarn load`.

use std::process::ExitCode;

use ryarn_bench::command::LoadArgs;

use crate::conf_args::ConfArgs;

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    conf: ConfArgs,
    #[command(flatten)]
    load: LoadArgs,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    args.load.run(args.conf.dir(), &args.conf.overrides)
}
