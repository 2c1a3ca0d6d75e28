//! The flags that say which configuration to use.

use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, TypedValueParser};

#[derive(clap::Args, Debug)]
pub struct ConfArgs {
    /// The folder with Hadoop's XML files. Without one, the built-in defaults hold, on loopback
    #[arg(long, env = "HADOOP_CONF_DIR", value_name = "DIR", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    conf: Option<PathBuf>,
    /// Override a setting
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = ryarn_conf::parse_override)]
    pub overrides: Vec<(String, String)>,
}

impl ConfArgs {
    /// An empty `HADOOP_CONF_DIR` counts as unset, as it does for Hadoop's scripts.
    pub fn dir(&self) -> Option<&Path> {
        self.conf.as_deref().filter(|dir| !dir.as_os_str().is_empty())
    }
}
