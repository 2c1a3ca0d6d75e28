//! The gRPC port: the client's and the AM's services a second time, for programs outside the JVM.
//!
//! A call is answered by the same service as over Hadoop IPC, so the messages, the checks of
//! identity and the ACLs cannot differ. `docs/grpc.md` describes what is spoken.

mod calls;
mod codec;
mod connections;
mod identity;
mod running;
mod status;

use ryarn_conf::{GrpcSettings, IpcSettings, Problem, Settings};
use ryarn_server::{Port, ServerError, Stage};
use ryarn_web::Tls;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::watch;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};

use self::calls::SERVICES;

/// Of a request for health or reflection, which anybody may send.
const MOST_QUESTION_BYTES: usize = 4 << 10;

/// The gRPC port, bound and not yet served.
pub struct GrpcPort {
    port: Port,
    tls: Option<Tls>,
    ipc: IpcSettings,
    grpc: Grpc,
}

/// The gRPC port, served until this is dropped.
pub struct Grpc(Option<Runtime>);

/// Why the port cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum GrpcError {
    #[error("{0}")]
    Keystore(Problem),
    #[error(transparent)]
    Server(#[from] ServerError),
}

/// What is wrong with the port's keystore, unless that is HTTP's too and is judged there.
pub fn check(settings: &Settings, notices: &mut Vec<Problem>) -> Option<Problem> {
    let own = settings.grpc.as_ref()?.tls.as_ref().filter(|_| settings.http.tls.is_none())?;
    Tls::open(own, notices).err()
}

impl GrpcPort {
    /// Binds the port, if it has an address.
    pub fn bind(settings: &Settings) -> Result<Option<Self>, GrpcError> {
        let Some(GrpcSettings { address, tls }) = &settings.grpc else {
            return Ok(None);
        };
        let tls = tls.as_ref().map(|tls| Tls::open(tls, &mut Vec::new())).transpose();
        let tls = tls.map_err(GrpcError::Keystore)?;
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("grpc").enable_all().build();
        let grpc = Grpc(Some(runtime.map_err(ServerError::Thread)?));
        let port = Port::bind(GrpcSettings::ADDRESS, address, grpc.handle())?;
        Ok(Some(Self { port, tls, ipc: settings.ipc.clone(), grpc }))
    }

    /// Serves for the ResourceManager whose `stages` these are.
    pub fn serve(self, stages: watch::Receiver<Stage>) -> Grpc {
        let Self { port, tls, ipc, grpc } = self;
        tracing::info!(address = %port.address, tls = tls.is_some(), "gRPC is served");
        let (reporter, health) = health_reporter();
        let routes = Routes::new(health.max_decoding_message_size(MOST_QUESTION_BYTES));
        let routes = with_reflection(routes).into_axum_router();
        let routes = routes.merge(calls::routes(&ipc, stages.clone()));
        grpc.handle().spawn(async move {
            report_health(&reporter, &stages).await;
            tokio::spawn(follow_health(reporter, stages));
            if let Some(tls) = tls.clone() {
                tokio::spawn(tls.follow_changes());
            }
            connections::serve(port.into_listener(), tls, routes).await;
        });
        grpc
    }
}

impl Grpc {
    fn handle(&self) -> &Handle {
        self.0.as_ref().expect("it is there until the drop").handle()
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
    let (v1, v1alpha) =
        (builder().build_v1().expect(valid), builder().build_v1alpha().expect(valid));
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
