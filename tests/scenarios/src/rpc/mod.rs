//! A [`Manager`](crate::Manager) that is reached over Hadoop IPC.

mod backends;
mod calls;
mod wire;

use std::collections::HashMap;
use std::net::TcpListener;
use std::path::PathBuf;

use hadoop_proto::ipc::client::Error;
use hadoop_proto::yarn::*;
use hadoop_proto::{Method, methods};
use ryarn_rig::{Addresses, Rpc};

pub use self::backends::{Ryarn, Stock, address_settings};
pub(crate) use self::wire::resource;
use crate::{ADMIN, Answer, Container, Refusal};

/// The connections to a ResourceManager, and what they have to remember.
pub struct RpcManager<'a> {
    addresses: Addresses,
    conf_dir: PathBuf,
    site: Vec<(String, String)>,
    stock: Option<Stepping<'a>>,
    tracker: Rpc,
    clients: HashMap<String, Rpc>,
    nodes: Vec<NodeLink>,
    apps: Vec<AppLink>,
}

/// What is different when the ResourceManager is stock.
struct Stepping<'a> {
    /// Gives its host a command, and waits until that is carried out.
    order: Box<dyn FnMut(&str) + 'a>,
    /// It never calls a node, so nothing has to listen here.
    node_port: u16,
}

struct NodeLink {
    id: NodeIdProto,
    keys: RegisterNodeManagerResponseProto,
    response_id: i32,
    /// Leaves ryarn's launch of an AM unanswered, so that the AM keeps its container.
    _listener: Option<TcpListener>,
}

struct AppLink {
    id: ApplicationIdProto,
    user: String,
    master: Option<Rpc>,
    response_id: i32,
}

impl<'a> RpcManager<'a> {
    /// For a ryarn whose files are in `conf_dir`, with `site` added to yarn-site.xml.
    pub fn new(addresses: Addresses, conf_dir: PathBuf, site: Vec<(String, String)>) -> Self {
        Self {
            addresses,
            conf_dir,
            site,
            stock: None,
            tracker: Rpc::simple(addresses.tracker, methods::RESOURCE_TRACKER, ADMIN),
            clients: HashMap::new(),
            nodes: Vec::new(),
            apps: Vec::new(),
        }
    }

    fn client<M: Method>(
        &mut self,
        user: &str,
        request: &M::Request,
    ) -> Result<M::Response, Error> {
        let connect = || Rpc::simple(self.addresses.client, methods::APPLICATION_CLIENT, user);
        self.clients.entry(user.to_owned()).or_insert_with(connect).call::<M>(request)
    }

    fn admin<M: Method>(&mut self, request: &M::Request) -> Answer<()> {
        let result = Rpc::simple(self.addresses.admin, M::PROTOCOL, ADMIN).call::<M>(request);
        self.digested(result).map(drop)
    }

    fn set_label(&mut self, node: NodeIdProto, label: Option<&str>) -> Answer<()> {
        self.admin::<methods::ReplaceLabelsOnNodes>(&ReplaceLabelsOnNodeRequestProto {
            node_to_labels: vec![NodeIdToLabelsProto {
                node_id: Some(node),
                node_labels: label.map(str::to_owned).into_iter().collect(),
            }],
            ..Default::default()
        })
    }

    /// Waits until stock has handled every event. ryarn has done so when it replies.
    fn digest(&mut self) {
        self.order("digest");
    }

    fn order(&mut self, command: &str) {
        if let Some(stock) = &mut self.stock {
            (stock.order)(command);
        }
    }

    fn digested<T>(&mut self, result: Result<T, Error>) -> Answer<T> {
        self.digest();
        result.map_err(refusal)
    }

    fn application_report(&mut self, app: usize) -> ApplicationReportProto {
        let request = GetApplicationReportRequestProto { application_id: Some(self.apps[app].id) };
        let reply =
            self.client::<methods::GetApplicationReport>(&self.apps[app].user.clone(), &request);
        reply.expect("a report").application_report.unwrap_or_default()
    }

    fn attempt(&self, app: usize) -> ApplicationAttemptIdProto {
        ApplicationAttemptIdProto::new(self.apps[app].id, 1)
    }

    fn master(&self, app: usize) -> &Rpc {
        self.apps[app].master.as_ref().expect("a registered AM")
    }

    fn container(
        &self,
        app: usize,
        id: Option<ContainerIdProto>,
        node: &Option<NodeIdProto>,
        resource: &Option<ResourceProto>,
        priority: Option<PriorityProto>,
    ) -> Container {
        Container {
            app,
            node: self
                .nodes
                .iter()
                .position(|link| Some(&link.id) == node.as_ref())
                .expect("a known node"),
            size: wire::size(resource),
            priority: priority.unwrap_or_default().priority(),
            number: id.unwrap_or_default().id(),
        }
    }

    fn status(&self, container: &Container, state: ContainerStateProto) -> ContainerStatusProto {
        ContainerStatusProto {
            container_id: Some(ContainerIdProto::new(
                self.attempt(container.app),
                container.number,
            )),
            state: Some(state.into()),
            exit_status: (state == ContainerStateProto::CComplete).then_some(0),
            capability: Some(wire::resource(&container.size)),
            ..Default::default()
        }
    }
}

fn refusal(error: Error) -> Refusal {
    let Error::Remote { class_name, message, .. } = error else {
        panic!("a call failed: {error}");
    };
    Refusal::new(&class_name, &message)
}
