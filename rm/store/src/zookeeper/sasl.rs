//! Kerberos towards ZooKeeper. Its client links to the system's GSSAPI library, so that part is
//! behind the feature `zookeeper-sasl`.
//!
//! The client takes a thread's default tickets, whenever it connects. Ours are therefore lent to
//! the thread that makes a session, and to the runtime's one thread, which reconnects it.

use std::time::Duration;

use hadoop_proto::kerberos::{self, Initiator};
use ryarn_conf::ZooKeeperKerberos;
use tokio::task::JoinSet;
use zookeeper_client::Connector;

use crate::StoreError;

/// Looking costs little: the KDC is asked only when half of the ticket's life is over.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);

/// Keeps the runtime's thread in tickets until it is dropped.
pub(super) struct Sasl {
    initiator: Initiator,
    service: String,
    _refresher: JoinSet<()>,
}

/// Checks that this build can do it, and that the keytab holds the principal.
pub fn initiator(settings: &ZooKeeperKerberos) -> Result<Initiator, String> {
    if !cfg!(feature = "zookeeper-sasl") {
        return Err("this asks for SASL towards ZooKeeper, which this build lacks: build ryarn \
                    with `--features zookeeper-sasl`"
            .to_owned());
    }
    let principal = kerberos::with_host(&settings.principal, &settings.host);
    Initiator::from_keytab(&principal, &settings.keytab).map_err(|error| error.to_string())
}

impl Sasl {
    pub fn start(settings: &ZooKeeperKerberos) -> Result<Self, StoreError> {
        let initiator = initiator(settings).map_err(StoreError::Unusable)?;
        let (own, mut refresher) = (initiator.clone(), JoinSet::new());
        refresher.spawn(async move {
            loop {
                // A failure is reported by the next connection, if it lasts until then.
                let _ = lend(&own).await;
                tokio::time::sleep(REFRESH_INTERVAL).await;
            }
        });
        Ok(Self { initiator, service: settings.service.clone(), _refresher: refresher })
    }

    /// `connector`, which must connect on this thread, with SASL.
    pub async fn apply(&self, connector: Connector) -> Result<Connector, StoreError> {
        lend(&self.initiator).await.map_err(|error| {
            let message = format!("ZooKeeper as {}: {error}", self.service);
            match error.is_passing() {
                true => StoreError::Unavailable(message),
                false => StoreError::Unusable(message),
            }
        })?;
        #[cfg(feature = "zookeeper-sasl")]
        let connector = connector
            .with_sasl(zookeeper_client::SaslOptions::gssapi().with_username(self.service.clone()));
        Ok(connector)
    }
}

async fn lend(initiator: &Initiator) -> Result<(), kerberos::Error> {
    initiator.tickets().await?.lend_to_this_thread()
}
