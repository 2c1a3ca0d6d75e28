//! The keys of recovery and of its stores.

use std::path::PathBuf;

use super::reader::{MAX_INT, Reader};
use super::zookeeper;
use crate::{MAX_EPOCH, RecoverySettings, Settings, StoreSettings, ZooKeeperStoreSettings};

pub(super) const ENABLED: &str = "yarn.resourcemanager.recovery.enabled";
pub(super) const WORK_PRESERVING: &str = "yarn.resourcemanager.work-preserving-recovery.enabled";
pub(super) const STORE_CLASS: &str = "yarn.resourcemanager.store.class";
pub(super) const LABEL_DIR: &str = "yarn.node-labels.fs-store.root-dir";
pub(super) const ZOOKEEPER_STORE: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore";
pub(super) const STORE_DIR: &str = "ryarn.store.dir";

/// ZooKeeper's limit is on a whole request, which also has paths, ACLs and the fence.
const REQUEST_OVERHEAD_BYTES: usize = 8 << 10;

pub(super) fn read(reader: &mut Reader<'_>, settings: &Settings) -> RecoverySettings {
    let key = |name| format!("yarn.resourcemanager.{name}");
    if reader.flag(ENABLED) != Some(true) {
        return RecoverySettings::default();
    }
    let max_completed = settings.applications.max_completed;
    let mut recovery = RecoverySettings {
        enabled: true,
        work_preserving: reader.flag(WORK_PRESERVING).unwrap_or(true),
        max_completed_stored: reader
            .integer(&key("state-store.max-completed-applications"), 0..=MAX_INT)
            .map_or(max_completed, |stored: usize| stored.min(max_completed)),
        fail_fast: reader.flag("yarn.scheduler.capacity.application.fail-fast").unwrap_or(false),
        epoch_range: reader.integer(&key("epoch.range"), 0..=MAX_EPOCH as i64).unwrap_or(0),
        ..RecoverySettings::default()
    };
    let class = reader.string(STORE_CLASS).unwrap_or_default();
    let is_volatile =
        class.ends_with(".MemoryRMStateStore") || class.ends_with(".NullRMStateStore");
    if is_volatile && settings.ha.is_some() {
        reader
            .notice(STORE_CLASS, "this store keeps nothing, so no application survives a failover");
    } else if class == ZOOKEEPER_STORE {
        let node_bytes = reader.integer(&key("zk-max-znode-size.bytes"), 32 << 10..=MAX_INT);
        recovery.max_record_bytes = Some(node_bytes.unwrap_or(1 << 20) - REQUEST_OVERHEAD_BYTES);
        recovery.store = StoreSettings::ZooKeeper(zookeeper_store(reader));
    } else {
        recovery.store = StoreSettings::Embedded(embedded_dir(reader, settings.ha.is_some()));
    }
    // The default folder is outside the site's own, so it is touched only where a stock
    // ResourceManager can share the state.
    let is_shared = matches!(recovery.store, StoreSettings::ZooKeeper(_));
    if settings.labels.enabled && (is_shared || reader.is_set(LABEL_DIR)) {
        recovery.label_dir = label_dir(reader);
        if recovery.label_dir.is_none() {
            let message = "ignored: only local files are read; labels are kept in the state store";
            reader.notice(LABEL_DIR, message);
        }
    }
    recovery
}

fn zookeeper_store(reader: &mut Reader<'_>) -> ZooKeeperStoreSettings {
    let key = |name| format!("yarn.resourcemanager.zk-{name}");
    ZooKeeperStoreSettings {
        parent_path: zookeeper::path(reader, &key("state-store.parent-path"), "/rmstore"),
        split_index: split_index(reader, &key("appid-node.split-index")),
        token_split_index: split_index(reader, &key("delegation-token-node.split-index")),
        root_acl: zookeeper::acl(reader, &key("state-store.root-node.acl")),
    }
}

fn split_index(reader: &mut Reader<'_>, key: &str) -> usize {
    let index = reader.integer(key, -MAX_INT..=MAX_INT).unwrap_or(0i64);
    if (0..=4).contains(&index) {
        return index as usize;
    }
    reader.notice(key, "ignored: it is not between 0 and 4");
    0
}

fn embedded_dir(reader: &mut Reader<'_>, is_highly_available: bool) -> PathBuf {
    let dir = reader.string(STORE_DIR).unwrap_or_default();
    let class = reader.string(STORE_CLASS);
    let culprit = reader.culprit(STORE_CLASS, ENABLED);
    if is_highly_available {
        let message = format!(
            "the members of a highly available group can share their state only in ZooKeeper: \
             set {STORE_CLASS} to {ZOOKEEPER_STORE}"
        );
        reader.error(culprit, message);
    } else if class.is_some() || !reader.is_set(STORE_DIR) {
        let class = class.as_deref().unwrap_or("FileSystemRMStateStore");
        let name = crate::text::shorten(class.rsplit('.').next().unwrap_or(class));
        let message = format!(
            "state that a stock ResourceManager left in its {name} is not read, and its \
             applications are not recovered; ryarn keeps its own in {dir} ({STORE_DIR})"
        );
        reader.notice(culprit, message);
    }
    if dir.is_empty() && reader.text(STORE_DIR).is_some_and(|text| text.is_empty()) {
        reader.error(STORE_DIR, "names no folder");
    }
    dir.into()
}

/// The folder of the stock label files, if it is on the local file system.
pub(super) fn label_dir(reader: &mut Reader<'_>) -> Option<PathBuf> {
    let uri = reader.string(LABEL_DIR)?;
    let path = match uri.strip_prefix("file:") {
        Some(rest) => rest.strip_prefix("//").unwrap_or(rest),
        None if reader.string("fs.defaultFS")?.starts_with("file:") => &uri,
        None => return None,
    };
    path.starts_with('/').then(|| path.into())
}
