//! The RPC services. Each decodes a call, has the core answer it, and encodes the answer.

mod admin;
mod attributes;
mod changes;
mod client;
mod cluster;
mod ha;
mod master;
mod relay;
mod reservations;
mod tokens;
mod tracker;

use hadoop_proto::ipc::server::Call;
use hadoop_proto::{Exception, RemoteError};

pub use self::admin::AdminService;
pub use self::client::ClientService;
pub use self::master::MasterService;
pub use self::tracker::TrackerService;

/// An encoded response, or what the caller throws.
type Response = Result<Vec<u8>, RemoteError>;

fn unsupported(call: &Call) -> RemoteError {
    Exception::Yarn.with(format!("ryarn does not support {}", call.method()))
}
