//! Runs real Hadoop and Spark against ryarn or the stock ResourceManager, on loopback.
//!
//! A [`Sandbox`] holds the files and ends the processes. A [`Setup`] describes a
//! [`ResourceManager`], which runs alone or in a [`Cluster`] with real NodeManagers.
//!
//! ```no_run
//! use ryarn_rig::{Cluster, Implementation, JOB_DEADLINE, NodeSetup, Sandbox, Setup};
//!
//! let mut setup = Setup::new(&Sandbox::exclusive("example"), Implementation::Stock);
//! setup.conf.yarn.set("yarn.scheduler.minimum-allocation-mb", 512);
//! let cluster = Cluster::start(setup, &[NodeSetup::default()]);
//! cluster.distributed_shell(&["-shell_command", "true"]).succeed(JOB_DEADLINE);
//! cluster.observer().wait_until_idle();
//! ```
//!
//! Whatever goes wrong is a panic that names the cause; the logs are then kept and their ends
//! printed. The rig needs Linux and bash, and for anything of Hadoop's a JDK and Maven.

mod cache;
mod cluster;
mod conf;
mod constraint;
mod curl;
mod diff;
mod driver;
mod flink;
mod hadoop;
mod hdfs;
mod java;
mod kdc;
mod keystore;
mod node_manager;
mod observer;
mod ports;
mod process;
mod procfs;
mod python;
mod recovery;
mod resource_manager;
mod rpc;
mod sandbox;
mod spark;
mod tez;
mod wait;
mod zookeeper;

pub use cluster::{Cluster, HEARTBEAT_MS, NODE_MEMORY_MB};
pub use conf::{Conf, Properties};
pub use constraint::constraint;
pub use curl::{Curl, Fetched};
pub use diff::assert_same;
pub use driver::{Driver, Event};
pub use flink::Flink;
pub use hadoop::{Hadoop, REFERENCE_VERSION};
pub use hdfs::Hdfs;
pub use java::quick_jvm_flags;
pub use kdc::{Kdc, REALM};
pub use keystore::KeyStore;
pub use node_manager::{NodeManager, NodeSetup};
pub use observer::Observer;
pub use ports::{free_address, free_address_on};
pub use process::{Outcome, Process, kill, kill_tree};
pub use procfs::{command_line, is_alive, listening_addresses, memory_mb, open_files};
pub use python::python_packages;
pub use resource_manager::{
    Addresses, Implementation, ResourceManager, Setup, wait_until_listening,
};
pub use rpc::Rpc;
pub use sandbox::{Sandbox, files_under};
pub use spark::Spark;
pub use tez::Tez;
pub use wait::{JOB_DEADLINE, STEP_DEADLINE, wait_for, wait_until, wait_up_to};
pub use zookeeper::ZooKeeper;
