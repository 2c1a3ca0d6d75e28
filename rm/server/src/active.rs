//! What exists only while the ResourceManager is active: the core and its three ports.

use std::net::SocketAddr;
use std::sync::Arc;

use hadoop_proto::ipc::server::AuthMethod::{Simple, Token};
use hadoop_proto::methods::{APPLICATION_CLIENT, APPLICATION_MASTER, RESOURCE_TRACKER};
use ryarn_cluster::{Activation, Cluster, MasterKey};
use ryarn_conf::{HostPort, Settings};
use ryarn_store::MemoryStore;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::ServerError;
use crate::core_loop::{Core, CoreLoop, random, wall_ms};
use crate::ports::{Port, options};
use crate::racks::Racks;
use crate::services::{ClientService, MasterService, TrackerService};
use crate::users::Users;
use crate::wire::Wire;

/// Dropping it closes the ports and forgets the state.
pub struct Active {
    /// The client's, the AMs' and the NodeManagers'.
    pub addresses: [SocketAddr; 3],
    pub core: Core,
    core_task: JoinSet<ServerError>,
    _ports: JoinSet<()>,
}

impl Active {
    /// Runs the core on the calling runtime, and everything around it on `io`.
    pub fn start(
        settings: &Arc<Settings>,
        users: &Arc<Users>,
        io: &Handle,
    ) -> Result<Self, ServerError> {
        let addresses = &settings.addresses;
        let client = Port::bind("yarn.resourcemanager.address", &addresses.client, io)?;
        let master =
            Port::bind("yarn.resourcemanager.scheduler.address", &addresses.scheduler, io)?;
        let tracker =
            Port::bind("yarn.resourcemanager.resource-tracker.address", &addresses.tracker, io)?;
        let bound = [client.address, master.address, tracker.address];

        let activation = activation(settings)?;
        let wire = Wire::new(Arc::clone(settings), activation.cluster_timestamp);
        let cluster = Cluster::new(Arc::clone(settings), activation);
        let (core_loop, core) =
            CoreLoop::new(cluster, Box::new(MemoryStore::default()), &wire, io)?;
        let mut core_task = JoinSet::new();
        core_task.spawn(core_loop.run());

        let (mut ports, ipc) = (JoinSet::new(), &settings.ipc);
        let racks = Racks::start(&settings.topology, &mut ports, io);
        let service = TrackerService { core: core.clone(), wire: wire.clone(), racks };
        tracker.serve(options(ipc, &[RESOURCE_TRACKER], &[Simple]), service, &mut ports, io);
        let service = MasterService { core: core.clone(), wire: wire.clone() };
        master.serve(options(ipc, &[APPLICATION_MASTER], &[Token]), service, &mut ports, io);
        let service = ClientService { core: core.clone(), wire, users: Arc::clone(users) };
        client.serve(
            options(ipc, &[APPLICATION_CLIENT], &[Token, Simple]),
            service,
            &mut ports,
            io,
        );
        Ok(Self { addresses: bound, core, core_task, _ports: ports })
    }

    /// Waits until the core cannot go on.
    pub async fn failure(&mut self) -> ServerError {
        self.core_task.join_next().await.and_then(Result::ok).unwrap_or(ServerError::Crashed)
    }
}

pub(crate) fn activation(settings: &Settings) -> Result<Activation, ServerError> {
    // The ids are random too: a NodeManager ignores a key whose id it has seen before.
    let key =
        || Ok::<_, ServerError>(MasterKey { id: i32::from_be_bytes(random()?), bytes: random()? });
    let addresses = &settings.addresses;
    let url = |address: &HostPort| format!("{}{}", addresses.scheme(), reachable(address));
    let web = &addresses.webapp.advertised;
    Ok(Activation {
        cluster_timestamp: wall_ms() as i64,
        keys: [key()?, key()?, key()?],
        web_url: url(web),
        proxy_url: url(addresses.web_proxy.as_ref().unwrap_or(web)),
    })
}

/// An address that others can use: the machine's name stands in for "every interface".
fn reachable(address: &HostPort) -> HostPort {
    let is_wildcard = address.host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_unspecified());
    let host = if is_wildcard {
        gethostname::gethostname().to_string_lossy().into_owned()
    } else {
        address.host.clone()
    };
    HostPort { host, port: address.port }
}
