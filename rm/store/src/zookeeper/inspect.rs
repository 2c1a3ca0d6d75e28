//! A look at a store and an election that changes neither.

use ryarn_conf::{Elector, Settings, ZooKeeperStoreSettings};

use super::layout::Layout;
use super::{Session, election, load, store};
use crate::{Key, StoreError};

/// What ryarn would find if it became active now.
#[derive(Debug)]
pub struct Inspection {
    /// Whether a ResourceManager has ever used this store.
    pub exists: bool,
    pub entries: Vec<(Key, Vec<u8>)>,
    /// The electors of the members that are in the election.
    pub electors: Vec<Elector>,
}

/// Reads everything, and writes nothing.
pub async fn inspect(
    settings: &Settings,
    own: &ZooKeeperStoreSettings,
) -> Result<Inspection, StoreError> {
    let (session, layout) = (Session::connect(&settings.zookeeper).await?, Layout::new(own));
    let read = async {
        store::check_version(&session, &layout).await?;
        let inspection = look(&session, &layout, settings).await;
        inspection.map_err(|error| session.failure(&format!("cannot read {}", layout.root), &error))
    };
    let inspection = read.await;
    session.close().await;
    inspection
}

async fn look(
    session: &Session,
    layout: &Layout,
    settings: &Settings,
) -> Result<Inspection, zookeeper_client::Error> {
    let client = &session.client;
    let members = match settings.ha.as_ref().and_then(|ha| ha.election.as_ref()) {
        Some(election) => load::children(client, election.path.clone()).await?,
        None => Vec::new(),
    };
    Ok(Inspection {
        exists: client.check_stat(&layout.epoch()).await?.is_some(),
        entries: load::everything(client, layout).await?.0,
        electors: election::electors_of(&members).collect(),
    })
}
