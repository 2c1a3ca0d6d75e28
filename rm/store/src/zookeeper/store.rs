//! The store in ZooKeeper, in the stock layout and behind the stock fence.

use std::collections::BTreeSet;

use hadoop_proto::Message;
use hadoop_proto::yarn::VersionProto;
use ryarn_conf::{Settings, ZooKeeperStoreSettings};
use zookeeper_client::{CreateMode, Error, MultiWriteError, MultiWriteResult, SessionState};

use super::layout::Layout;
use super::plan::{Operation, Planner, Tree};
use super::tokens::TokenNodes;
use super::{Session, load, session};
use crate::{Epochs, Key, Opened, Store, StoreError, Write, epoch};

/// Hadoop 3's. A store of another major version has another layout.
const VERSION: VersionProto = VersionProto { major_version: Some(1), minor_version: Some(5) };
/// Several records share a request up to this size. A server's default limit is 1 MiB.
const TRANSACTION_BYTES: usize = 256 << 10;

/// The stock `ZKRMStateStore`'s state. [`load`](Store::load) must come before any commit.
pub struct ZooKeeperStore {
    session: Session,
    /// Under an election the store must not outlive the session that won it.
    may_reconnect: bool,
    layout: Layout,
    max_record_bytes: usize,
    /// The version that we gave the epoch's node. Every activation changes it, so a check of it
    /// fences us even where the root's ACL does not.
    epoch_version: Option<i32>,
    /// The version of the root's ACL when we last knew that it lets us write.
    acl_version: i32,
    tree: Tree,
    /// The applications of a commit that failed, about which `tree` may be wrong.
    unsure: Option<BTreeSet<String>>,
}

impl ZooKeeperStore {
    /// Fences whoever had the store, checks its version and takes an epoch. It blocks.
    pub fn open(
        session: Session,
        settings: &Settings,
        own: &ZooKeeperStoreSettings,
    ) -> Result<Opened, StoreError> {
        let runtime = session.runtime.clone();
        let root_acl = match (&settings.ha, &own.root_acl) {
            (None, _) => session.acl(),
            (Some(_), None) => session.fence_acl(),
            (Some(_), Some(acl)) => session::acl(acl),
        };
        let mut store = Self {
            session,
            may_reconnect: settings.ha.as_ref().is_none_or(|ha| ha.election.is_none()),
            layout: Layout::new(own),
            max_record_bytes: settings.recovery.max_record_bytes.unwrap_or(usize::MAX),
            epoch_version: None,
            acl_version: 0,
            tree: Tree::default(),
            unsure: Some(BTreeSet::new()),
        };
        let (epoch, follows_ryarn) = runtime.block_on(async {
            // A store that we cannot read is left as it is.
            check_version(&store.session, &store.layout).await?;
            store.fence(&root_acl).await.map_err(|error| store.failure("cannot claim", &error))?;
            store.begin(Epochs::new(settings)).await
        })?;
        Ok(Opened { store: Box::new(store), epoch, follows_ryarn })
    }

    async fn fence(&mut self, root_acl: &[zookeeper_client::Acl]) -> Result<(), Error> {
        let (client, root) = (&self.session.client, &self.layout.root);
        self.session.make_dir(root).await?;
        self.acl_version = client.set_acl(root, root_acl, None).await?.aversion;
        match client.delete(&self.layout.fencing_lock(), None).await {
            Err(Error::NoNode) => Ok(()),
            result => result,
        }
    }

    /// Makes what is missing and advances the epoch, in one transaction. Our own root holds a copy
    /// of the epoch's record, which stock does not keep up.
    async fn begin(&mut self, epochs: Epochs) -> Result<(u64, bool), StoreError> {
        let (client, layout) = (&self.session.client, &self.layout);
        let failure = |error| self.failure("cannot read", &error);
        let mut operations = Vec::new();
        for dir in layout.dirs() {
            if client.check_stat(&dir).await.map_err(failure)?.is_none() {
                operations.push(Operation::Create(dir, Vec::new().into()));
            }
        }
        if client.check_stat(&layout.version()).await.map_err(failure)?.is_none() {
            operations.push(Operation::Create(layout.version(), VERSION.encode_to_vec().into()));
        }
        let ours = load::data(client, layout.own_root()).await.map_err(failure)?;
        let stored = match client.get_data(&layout.epoch()).await {
            Err(Error::NoNode) => None,
            result => Some(result.map_err(failure)?),
        };
        let epoch = stored.as_ref().map_or(epochs.first, |(record, stat)| {
            epoch::decode(record).unwrap_or_else(|| {
                // Each activation has written the node once.
                let epoch = epochs.after(epochs.first, stat.version.unsigned_abs() as u64 + 1);
                tracing::error!(
                    "{} is damaged; by its version the epoch is {epoch}",
                    layout.epoch()
                );
                epoch
            })
        });
        let follows_ryarn =
            ours.zip(stored.as_ref()).is_some_and(|(ours, stored)| ours.0 == stored.0);
        let record = epochs.record_after(epoch);
        operations.push(Operation::Set(layout.own_root(), record.clone().into()));
        let operation = if stored.is_some() { Operation::Set } else { Operation::Create };
        operations.push(operation(layout.epoch(), record.into()));
        self.epoch_version = stored.map(|(_, stat)| stat.version);
        let results = self.transact(&operations).await?;
        self.epoch_version = match results.iter().nth_back(1) {
            Some(MultiWriteResult::SetData { stat }) => Some(stat.version),
            _ => Some(0),
        };
        Ok((epoch, follows_ryarn))
    }

    async fn write(&mut self, writes: &[Write]) -> Result<(), StoreError> {
        self.check_sizes(writes)?;
        self.reconnect().await?;
        let ids = writes.iter().filter_map(|(Write::Put(key, _) | Write::Remove(key))| match key {
            Key::Application { id, .. } => Some(id),
            _ => None,
        });
        let refreshed = self.refresh_tree(ids.clone()).await;
        refreshed.map_err(|error| self.failure("cannot read", &error))?;
        let found = load::reservation_nodes(&self.session.client, &self.layout, writes).await;
        self.tree.reservation_nodes = found.map_err(|error| self.failure("cannot read", &error))?;
        let found = TokenNodes::read(&self.session.client, &self.layout, writes).await;
        self.tree.token_nodes = found.map_err(|error| self.failure("cannot read", &error))?;
        let (layout, tree, max_record_bytes) =
            (&self.layout, &mut self.tree, self.max_record_bytes);
        let mut planner = Planner { layout, tree, max_record_bytes, operations: Vec::new() };
        writes.iter().for_each(|write| planner.add(write));
        let operations = planner.operations;
        let result = self.transact_all(&operations).await;
        if result.is_err() {
            self.unsure = Some(ids.cloned().collect());
        }
        result
    }

    /// A server answers a request that is too large by closing the connection.
    fn check_sizes(&self, writes: &[Write]) -> Result<(), StoreError> {
        for write in writes {
            if let Write::Put(
                key @ (Key::Application { .. } | Key::Reservation { .. } | Key::Sla(_)),
                value,
            ) = write
                && value.len() > self.max_record_bytes
            {
                return Err(StoreError::Unusable(format!(
                    "the record of {key} has {} bytes, and {} fit \
                     (yarn.resourcemanager.zk-max-znode-size.bytes)",
                    value.len(),
                    self.max_record_bytes
                )));
            }
        }
        Ok(())
    }

    async fn reconnect(&mut self) -> Result<(), StoreError> {
        if self.may_reconnect && self.session.client.state().is_terminated() {
            self.session = self.session.renewed().await?;
        }
        // The client would hold a request back until the session expires.
        match self.session.client.state() {
            SessionState::Disconnected => Err(self.failure("cannot reach", &Error::ConnectionLoss)),
            _ => Ok(()),
        }
    }

    /// Reads what planning writes to `ids` needs, and `tree` does not know for sure.
    async fn refresh_tree(&mut self, ids: impl Iterator<Item = &String>) -> Result<(), Error> {
        let (client, layout, tree) = (&self.session.client, &self.layout, &mut self.tree);
        if let Some(unsure) = &self.unsure {
            client.sync(&layout.root).await?;
            for id in unsure {
                tree.set_application(id, load::find(client, layout, id).await?);
            }
            tree.forget_split_parents();
            tree.has_am_rm_keys =
                client.check_stat(&layout.single(&Key::AmRmKeys)).await?.is_some();
            tree.sla = load::children(client, layout.sla()).await?.into_iter().collect();
            for key in Key::OWN {
                tree.parts.insert(key.clone(), load::children(client, layout.single(key)).await?);
            }
            self.unsure = None;
        }
        let parents: BTreeSet<_> = ids.filter_map(|id| tree.split_parent_of(layout, id)).collect();
        for parent in parents {
            if !tree.knows_split_parent(&parent) {
                let stat = client.check_stat(&parent).await?;
                tree.set_split_parent(parent, stat.map(|stat| stat.num_children as usize));
            }
        }
        Ok(())
    }

    async fn transact_all(&self, mut operations: &[Operation<'_>]) -> Result<(), StoreError> {
        let acl = self.session.acl();
        let acl_bytes: usize = acl.iter().map(|acl| 12 + acl.scheme().len() + acl.id().len()).sum();
        let most_bytes = TRANSACTION_BYTES.min(self.max_record_bytes);
        while !operations.is_empty() {
            let mut bytes = 0;
            let fitting = operations.iter().take_while(|operation| {
                bytes += operation.bytes() + acl_bytes;
                bytes <= most_bytes
            });
            let (now, later) = operations.split_at(fitting.count().max(1));
            self.transact(now).await?;
            operations = later;
        }
        Ok(())
    }

    /// Does all the operations or none, between creating and deleting the fencing lock, which the
    /// root's ACL lets only the active do.
    async fn transact(
        &self,
        operations: &[Operation<'_>],
    ) -> Result<Vec<MultiWriteResult>, StoreError> {
        let (lock, options) =
            (self.layout.fencing_lock(), self.session.options(CreateMode::Persistent));
        let mut transaction = self.session.client.new_multi_writer();
        let mut build = || {
            transaction.add_create(&lock, &[], &options)?;
            if let Some(version) = self.epoch_version {
                transaction.add_check_version(&self.layout.epoch(), version)?;
            }
            for operation in operations {
                match operation {
                    Operation::Create(path, value) => {
                        transaction.add_create(path, value, &options)?
                    }
                    Operation::Set(path, value) => transaction.add_set_data(path, value, None)?,
                    Operation::Delete(path) => transaction.add_delete(path, None)?,
                }
            }
            transaction.add_delete(&lock, None)
        };
        build().map_err(|error| self.failure("cannot write to", &error))?;
        let fence_length = 1 + usize::from(self.epoch_version.is_some());
        transaction.commit().await.map_err(|error| match error {
            MultiWriteError::OperationFailed {
                index,
                source: Error::NoAuth | Error::BadVersion | Error::NoNode,
            } if index < fence_length => StoreError::Fenced,
            error => self.failure("cannot write to", &error.into()),
        })
    }

    async fn verify(&mut self) -> Result<(), StoreError> {
        self.reconnect().await?;
        let client = &self.session.client;
        let (root, epoch) =
            (client.check_stat(&self.layout.root), client.check_stat(&self.layout.epoch()));
        let (root, epoch) =
            tokio::try_join!(root, epoch).map_err(|error| self.failure("cannot read", &error))?;
        let acl_version = root.map_or(-1, |root| root.aversion);
        if acl_version != self.acl_version || epoch.map(|epoch| epoch.version) != self.epoch_version
        {
            self.transact(&[]).await?;
            self.acl_version = acl_version;
        }
        Ok(())
    }

    fn failure(&self, doing: &str, error: &Error) -> StoreError {
        self.session.failure(&format!("{doing} {}", self.layout.root), error)
    }
}

impl Store for ZooKeeperStore {
    fn commit(&mut self, writes: &[Write]) -> Result<(), StoreError> {
        self.session.runtime.clone().block_on(self.write(writes))
    }

    fn load(&mut self) -> Result<Vec<(Key, Vec<u8>)>, StoreError> {
        let loaded =
            self.session.runtime.block_on(load::everything(&self.session.client, &self.layout));
        let (entries, index) = loaded.map_err(|error| self.failure("cannot read", &error))?;
        self.tree.set_applications(index);
        Ok(entries)
    }

    /// A record that is too large for one node goes into several, numbered from the second on.
    fn keep_aside(&mut self, key: &Key, value: &[u8]) -> Result<String, StoreError> {
        let path = format!("{}/{key}", self.layout.set_aside());
        self.session.runtime.block_on(async {
            let parts =
                value.chunks(self.max_record_bytes).chain(value.is_empty().then_some(value));
            for (index, part) in parts.enumerate() {
                let path = if index == 0 { path.clone() } else { format!("{path}.{}", index + 1) };
                let stat = self.session.client.check_stat(&path).await;
                let exists = stat.map_err(|error| self.failure("cannot read", &error))?.is_some();
                let operation = if exists { Operation::Set } else { Operation::Create };
                self.transact(&[operation(path, part.into())]).await?;
            }
            Ok(path)
        })
    }

    fn probe(&mut self) -> Result<(), StoreError> {
        self.session.runtime.clone().block_on(self.verify())
    }
}

pub(super) async fn check_version(session: &Session, layout: &Layout) -> Result<(), StoreError> {
    let path = layout.version();
    let node = load::data(&session.client, path.clone()).await;
    let node = node.map_err(|error| session.failure(&format!("cannot read {path}"), &error))?;
    let Some((record, _)) = node else { return Ok(()) };
    match VersionProto::decode(&record[..]) {
        Ok(found) if found.major_version == VERSION.major_version => Ok(()),
        Ok(found) => Err(StoreError::Unusable(format!(
            "the store has version {}.{} ({path}), and this release reads {}.x",
            found.major_version(),
            found.minor_version(),
            VERSION.major_version()
        ))),
        Err(_) => Err(StoreError::Unusable(format!("the store's version is damaged ({path})"))),
    }
}
