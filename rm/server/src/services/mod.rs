//! The RPC services. Each decodes a call, has the core answer it, and encodes the answer.

mod client;
mod master;
mod tracker;

use std::net::SocketAddr;

use hadoop_proto::ipc::server::{AuthMethod, Call, Service};
use hadoop_proto::{Exception, RemoteError};
use ryarn_cluster::Caller;
use ryarn_conf::Settings;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

pub use self::client::ClientService;
pub use self::master::MasterService;
pub use self::tracker::TrackerService;
use crate::ServerError;
use crate::ports::{Port, options};

/// An encoded response, or what the caller throws.
type Response = Result<Vec<u8>, RemoteError>;

/// Opens the admin port. It serves no protocol, so `yarn rmadmin` fails at once and says so,
/// where a closed port would have it retry for a quarter of an hour.
pub fn serve_admin(
    settings: &Settings,
    io: &Handle,
) -> Result<(SocketAddr, JoinSet<()>), ServerError> {
    let port = Port::bind(
        "yarn.resourcemanager.admin.address",
        &settings.addresses.admin,
        io,
    )?;
    let (address, mut task) = (port.address, JoinSet::new());
    port.serve(
        options(&settings.ipc, &[], &[AuthMethod::Simple]),
        AdminService,
        &mut task,
        io,
    );
    Ok((address, task))
}

struct AdminService;

impl Service for AdminService {
    async fn call(&self, call: Call) -> Response {
        Err(unsupported(&call))
    }
}

fn user(call: &Call) -> Caller {
    let address = Some(call.caller.peer.ip().to_canonical());
    Caller::User {
        name: call.caller.user.as_str().into(),
        address,
    }
}

fn unsupported(call: &Call) -> RemoteError {
    Exception::Yarn.with(format!("ryarn does not support {}", call.method()))
}
