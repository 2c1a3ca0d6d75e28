//! The gRPC port: the client's and the AM's services a second time, for programs outside the JVM.
//!
//! A call is answered by the same service as over Hadoop IPC, so the messages, the checks of
//! identity and the ACLs cannot differ. `docs/grpc.md` describes what is spoken.

mod calls;
mod codec;
mod connections;
mod identity;
mod status;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use ryarn_conf::{GrpcSettings, Settings};
use ryarn_server::{Port, ServerError, Stage};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};

use self::calls::SERVICES;

/// Of a request for health or reflection, which anybody may send.
const MOST_QUESTION_BYTES: usize = 4 << 10;

/// The gRPC port, bound and not yet served.
pub struct GrpcPort {
    port: Port,
    runtime: Runtime,
    tls: Option<TlsAcceptor>,
}

/// The gRPC port, served until this is dropped.
pub struct Grpc(Option<Runtime>);

impl GrpcPort {
    /// Binds the port, which speaks TLS if there is a configuration for that.
    pub fn bind(settings: &GrpcSettings, tls: Option<ServerConfig>) -> Result<Self, ServerError> {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("grpc").enable_all().build();
        let runtime = runtime.map_err(ServerError::Thread)?;
        let port = match Port::bind(GrpcSettings::ADDRESS, &settings.address, runtime.handle()) {
            Ok(port) => port,
            Err(error) => {
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let tls = tls.map(|mut config| {
            config.alpn_protocols = vec![b"h2".into()];
            TlsAcceptor::from(Arc::new(config))
        });
        Ok(Self { port, runtime, tls })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    /// Serves for the ResourceManager whose `stages` these are.
    pub fn serve(self, settings: &Settings, stages: watch::Receiver<Stage>) -> Grpc {
        let (reporter, health) = health_reporter();
        let routes = with_reflection(Routes::new(health.max_decoding_message_size(MOST_QUESTION_BYTES)));
        let routes: Router = routes.into_axum_router().merge(calls::routes(settings, stages.clone()));
        let (listener, tls) = (self.port.into_listener(), self.tls);
        self.runtime.spawn(async move {
            report_health(&reporter, &stages).await;
            tokio::spawn(follow_health(reporter, stages));
            connections::serve(listener, tls, routes).await;
        });
        Grpc(Some(self.runtime))
    }
}

impl Drop for Grpc {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// In both versions: Python's package knows only the older.
fn with_reflection(routes: Routes) -> Routes {
    let builder = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(hadoop_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        let names = SERVICES.iter().map(|service| service.name).chain(["grpc.health.v1.Health"]);
        names.fold(builder, |builder, name| builder.with_service_name(name))
    };
    let valid = "the descriptors are made by the build";
    let (v1, v1alpha) = (builder().build_v1().expect(valid), builder().build_v1alpha().expect(valid));
    routes
        .add_service(v1.max_decoding_message_size(MOST_QUESTION_BYTES))
        .add_service(v1alpha.max_decoding_message_size(MOST_QUESTION_BYTES))
}

async fn follow_health(reporter: HealthReporter, mut stages: watch::Receiver<Stage>) {
    while stages.changed().await.is_ok() {
        report_health(&reporter, &stages).await;
    }
}

/// A standby is not serving, so that a balancer can find the active.
async fn report_health(reporter: &HealthReporter, stages: &watch::Receiver<Stage>) {
    let is_active = stages.borrow().serving.is_some();
    let status = if is_active { ServingStatus::Serving } else { ServingStatus::NotServing };
    for name in SERVICES.iter().map(|service| service.name).chain([""]) {
        reporter.set_service_status(name, status).await;
    }
}
