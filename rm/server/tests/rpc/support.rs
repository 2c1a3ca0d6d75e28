//! A running server, and ready-made requests.

use std::net::SocketAddr;
use std::time::Duration;

pub use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
pub use hadoop_proto::yarn::*;
pub use hadoop_proto::{Exception, Message, Method, Protocol, methods as m, resource};
use ryarn_conf::Settings;
use ryarn_server::Server;

/// Far longer than anything takes. It turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Rm {
    pub server: Server,
    pub client: Client,
    pub tracker: Client,
}

impl Rm {
    pub async fn start(pairs: &[(&str, &str)]) -> Self {
        let ports = [
            "yarn.resourcemanager.address",
            "yarn.resourcemanager.scheduler.address",
            "yarn.resourcemanager.resource-tracker.address",
            "yarn.resourcemanager.admin.address",
        ]
        .map(|key| (key, "127.0.0.1:0"));
        let server =
            Server::start(Settings::from_pairs([&ports, pairs].concat()).unwrap()).unwrap();
        let addresses = server.addresses();
        Self {
            client: connect(addresses.client, m::APPLICATION_CLIENT, Auth::simple("owner")).await,
            tracker: connect(addresses.tracker, m::RESOURCE_TRACKER, Auth::simple("yarn")).await,
            server,
        }
    }

    pub async fn register_node(&self, port: u16) -> RegisterNodeManagerResponseProto {
        self.tracker.call::<m::RegisterNodeManager>(&node(port)).await.unwrap()
    }

    pub async fn submit(&self, context: ApplicationSubmissionContextProto) -> Result<(), Error> {
        let request =
            SubmitApplicationRequestProto { application_submission_context: Some(context) };
        self.client.call::<m::SubmitApplication>(&request).await.map(drop)
    }

    /// The report on [`job`], once it is as wanted.
    pub async fn report_when(
        &self,
        is_wanted: impl Fn(&ApplicationReportProto) -> bool,
    ) -> ApplicationReportProto {
        let request = GetApplicationReportRequestProto { application_id: job().application_id };
        let poll = async {
            loop {
                let response = self.client.call::<m::GetApplicationReport>(&request).await.unwrap();
                if let Some(report) = response.application_report.filter(&is_wanted) {
                    return report;
                }
            }
        };
        tokio::time::timeout(PATIENCE, poll).await.unwrap()
    }

    /// The connection of a registered, unmanaged AM.
    pub async fn am(&self) -> Client {
        self.submit(ApplicationSubmissionContextProto { unmanaged_am: Some(true), ..job() })
            .await
            .unwrap();
        let token = self.report_when(|report| report.am_rm_token.is_some()).await.am_rm_token;
        let am = connect(
            self.server.addresses().scheduler,
            m::APPLICATION_MASTER,
            Auth::Token(token.unwrap()),
        )
        .await;
        am.call::<m::RegisterApplicationMaster>(&Default::default()).await.unwrap();
        am
    }
}

pub async fn connect(address: SocketAddr, protocol: Protocol, auth: Auth) -> Client {
    let options = ClientOptions { call_timeout: Some(PATIENCE), ..ClientOptions::default() };
    Client::connect(address, protocol, auth, options).await.unwrap()
}

pub fn node(port: u16) -> RegisterNodeManagerRequestProto {
    RegisterNodeManagerRequestProto {
        node_id: Some(NodeIdProto::new("127.0.0.1", port.into())),
        resource: Some(resource(8192, 8)),
        ..Default::default()
    }
}

pub fn job() -> ApplicationSubmissionContextProto {
    ApplicationSubmissionContextProto {
        application_id: Some(ApplicationIdProto::new(1, 1)),
        am_container_spec: Some(Default::default()),
        resource: Some(resource(1024, 1)),
        ..Default::default()
    }
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, class: Exception, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.exception(), Some(class), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
