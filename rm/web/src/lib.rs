//! The ResourceManager's HTTP port: REST, metrics, the pages and the application proxy.
//!
//! It runs on a thread of its own, and knows only what it asks the loop through a [`Visit`].

mod error;
pub mod rest;
mod visit;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use ryarn_conf::Settings;
use ryarn_server::{ServerError, Stage};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

pub use self::error::WebError;
pub use self::visit::Visit;

const ADDRESS_KEY: &str = "yarn.resourcemanager.webapp.address";

/// The HTTP port, bound and not yet served.
pub struct WebPort {
    listener: TcpListener,
    address: SocketAddr,
    settings: Arc<Settings>,
}

/// The HTTP port, served until this is dropped.
pub struct Web {
    address: SocketAddr,
    runtime: Option<Runtime>,
}

/// What every route shares.
#[derive(Clone)]
pub struct Site {
    /// As they were at the start.
    pub settings: Arc<Settings>,
    pub stages: watch::Receiver<Stage>,
}

impl WebPort {
    /// Binds the port. Where the settings say 0 they get the number, for tracking URLs.
    pub fn bind(settings: &mut Settings) -> Result<Self, ServerError> {
        let webapp = &mut settings.addresses.webapp;
        let resolved = ryarn_server::resolve(ADDRESS_KEY, webapp)?;
        let bind = || {
            let listener = TcpListener::bind(resolved)?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?, listener))
        };
        let (address, listener) = bind().map_err(|cause| ServerError::Listen {
            key: ADDRESS_KEY,
            address: webapp.bind.clone(),
            cause,
        })?;
        webapp.advertised.port = address.port();
        Ok(Self { listener, address, settings: Arc::new(settings.clone()) })
    }

    /// Serves for the ResourceManager whose `stages` these are.
    pub fn serve(self, stages: watch::Receiver<Stage>) -> Result<Web, ServerError> {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("http").enable_all().build();
        let web =
            Web { address: self.address, runtime: Some(runtime.map_err(ServerError::Thread)?) };
        let _runtime = web.runtime.as_ref().map(Runtime::enter);
        let listener = tokio::net::TcpListener::from_std(self.listener);
        let site = Site { settings: self.settings, stages };
        let routes = routes().with_state(site).into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(listener.map_err(ServerError::Thread)?, routes).into_future());
        drop(_runtime);
        Ok(web)
    }
}

impl Web {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn routes() -> Router<Site> {
    Router::new().merge(rest::routes())
}
