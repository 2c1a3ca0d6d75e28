//! The edge: wire messages become the core's checked types here, once, and its answers become
//! messages.

mod applications;
pub mod attributes;
mod cluster;
mod constraints;
mod errors;
mod grants;
pub mod ids;
pub mod labels;
mod launch;
mod master;
mod profiles;
mod queues;
mod records;
pub mod reservations;
mod resources;
mod scheduling_requests;
mod submission;
pub mod times;
pub(crate) mod tokens;
mod tracker;
mod updates;

use std::sync::Arc;

use hadoop_proto::token::Signer;
use ryarn_conf::Settings;

pub use self::applications::{application_filter, path_segment};
pub use self::cluster::{cluster_metrics, node_states};
pub use self::errors::{is_access_denied, remote_error, required, short};
pub use self::queues::queue_acls;
pub use self::records::{BadRecord, stored_queue_conf};
pub use self::scheduling_requests::registered_constraints;
pub use self::tracker::{LeanHeartbeat, TokenNews, signal};

/// What reports show for a text that is not known.
const NOT_AVAILABLE: &str = "N/A";

/// What converting messages depends on.
#[derive(Clone)]
pub struct Wire {
    pub settings: Arc<Settings>,
    /// What NodeManagers know this ResourceManager by.
    pub rm_identifier: i64,
    client_secret: Option<Arc<Signer>>,
}

impl Wire {
    pub fn new(settings: Arc<Settings>, rm_identifier: i64) -> Self {
        Self { settings, rm_identifier, client_secret: None }
    }

    /// A peer's diagnostics, cut to the configured length.
    fn diagnostics(&self, text: &str) -> String {
        ryarn_cluster::keep_end(text, self.settings.applications.diagnostics_limit_chars).to_owned()
    }
}
