//! The ResourceManager's HTTP port: REST, metrics, the pages and the application proxy.
//!
//! It runs on a thread of its own, and knows only what it asks the loop through a [`Visit`].

mod auth;
mod conf;
mod connections;
mod credentials;
mod error;
mod fetch;
mod guards;
mod jmx;
mod log_level;
mod metrics;
mod pages;
mod process;
mod proxy;
mod rest;
mod scheduler_conf;
mod scrape;
mod standby;
mod states;
mod tls;
mod visit;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::middleware::{from_fn_with_state, map_response_with_state};
use axum::routing::get;
use axum::{Extension, Router};
use ryarn_conf::{Configuration, Errors, Settings};
use ryarn_server::{ServerError, Serving, Stage};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio_rustls::TlsConnector;

use self::auth::Authenticator;
use self::conf::Properties;
use self::credentials::Credentials;
pub use self::credentials::check;
pub use self::error::WebError;
pub use self::rest::paths as rest_paths;
pub use self::tls::Tls;
pub use self::visit::{Visit, Visitor};

const ADDRESS_KEY: &str = "yarn.resourcemanager.webapp.address";
const HTTPS_ADDRESS_KEY: &str = "yarn.resourcemanager.webapp.https.address";

/// Why the port does not open.
#[derive(Debug, thiserror::Error)]
pub enum PortError {
    #[error("cannot start on this configuration:\n{0}")]
    Credentials(Errors),
    #[error(transparent)]
    Server(#[from] ServerError),
}

/// The HTTP port, bound and not yet served.
pub struct WebPort {
    listener: TcpListener,
    address: SocketAddr,
    settings: Arc<Settings>,
    properties: Properties,
    credentials: Credentials,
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
    pub fn bind(settings: &mut Settings) -> Result<Self, PortError> {
        let mut notices = Vec::new();
        let credentials = Credentials::open(settings, &mut notices);
        notices.iter().for_each(|notice| tracing::warn!("{notice}"));
        let credentials = credentials.map_err(PortError::Credentials)?;
        let key = if settings.addresses.https { HTTPS_ADDRESS_KEY } else { ADDRESS_KEY };
        let webapp = &mut settings.addresses.webapp;
        let resolved = ryarn_server::resolve(key, webapp)?;
        let bind = || {
            let listener = TcpListener::bind(resolved)?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?, listener))
        };
        let (address, listener) = bind().map_err(|cause| ServerError::Listen {
            key,
            address: webapp.bind.clone(),
            cause,
        })?;
        webapp.advertised.port = address.port();
        let settings = Arc::new(settings.clone());
        Ok(Self { listener, address, settings, properties: Properties::default(), credentials })
    }

    /// Has `/conf` show the keys that the settings were read from.
    pub fn showing(self, configuration: &Configuration) -> Self {
        let properties = Properties::new(configuration, &self.settings.http.sensitive_keys);
        Self { properties, ..self }
    }

    /// Serves for the ResourceManager whose `stages` these are.
    pub fn serve(self, stages: watch::Receiver<Stage>) -> Result<Web, ServerError> {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("http").enable_all().build();
        let web =
            Web { address: self.address, runtime: Some(runtime.map_err(ServerError::Thread)?) };
        let _runtime = web.runtime.as_ref().map(Runtime::enter);
        let listener = tokio::net::TcpListener::from_std(self.listener);
        let patience = Duration::from_millis(self.settings.http.idle_timeout_ms);
        let site = Site { settings: self.settings, stages };
        let Credentials { tls, connector, authenticator } = self.credentials;
        let routes = guarded(routes(&site, self.properties, connector), site, authenticator);
        if let Some(tls) = tls.clone() {
            tokio::spawn(tls.follow_changes());
        }
        let listener = listener.map_err(ServerError::Thread)?;
        tokio::spawn(connections::serve(listener, tls, routes, patience));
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

impl Site {
    /// The way to the core, while this ResourceManager is the active one.
    pub fn serving(&self) -> Option<Serving> {
        self.stages.borrow().serving.clone().filter(|serving| serving.core.is_entitled())
    }
}

fn routes(site: &Site, properties: Properties, connector: Option<TlsConnector>) -> Router<Site> {
    let figures = Router::new()
        .route("/conf", get(conf::show).with_state(properties))
        .route("/jmx", get(jmx::show).layer(Extension(jmx::Averages::default())))
        .route("/metrics", get(metrics::show))
        .route("/prom", get(metrics::show))
        .route_layer(from_fn_with_state(site.clone(), guards::admit_to_figures));
    Router::new()
        .route("/isActive", get(standby::is_active))
        .merge(figures)
        .merge(pages::routes(site))
        .route("/logLevel", get(log_level::page))
        .merge(proxy::routes(&site.settings, connector))
        .merge(rest::routes(site))
}

/// Every request passes these, the last one first.
fn guarded(routes: Router<Site>, site: Site, authenticator: Authenticator) -> Router {
    routes
        .layer(from_fn_with_state(site.clone(), guards::screen))
        .layer(from_fn_with_state((site.clone(), Arc::new(authenticator)), auth::identify))
        .layer(from_fn_with_state((site.clone(), standby::Lookout::default()), standby::redirect))
        .layer(map_response_with_state(site.clone(), guards::add_headers))
        .with_state(site)
}
