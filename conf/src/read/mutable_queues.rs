//! The keys of the store for the Capacity Scheduler's configuration.

use super::capacity::PREFIX;
use super::reader::Reader;
use super::recovery::STORE_DIR;
use crate::{MutableQueues, Settings, StoreSettings};

const STORE: &str = "yarn.scheduler.configuration.store.class";
const POLICY: &str = "yarn.scheduler.configuration.mutation.acl-policy.class";
const PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.";

pub(super) fn read(reader: &mut Reader<'_>, settings: &Settings) -> Option<MutableQueues> {
    reader.text(STORE).filter(|class| !class.is_empty())?;
    let durable = ["leveldb", "zk", "fs"].map(|name| (name, Some(true)));
    let stores = [&[("file", None), ("memory", Some(false))], &durable[..]].concat();
    let is_durable = reader.choice(STORE, &stores)??;
    let lacks_store = is_durable && settings.recovery.store == StoreSettings::Memory;
    let needs_own = lacks_store && settings.ha.is_none();
    let own_store = needs_own.then(|| reader.string(STORE_DIR)).flatten().map(Into::into);
    if lacks_store && own_store.is_none() {
        let message = "there is no state store, so changes to the queues last only until a restart \
                       or a failover";
        reader.notice(STORE, message);
    } else if is_durable {
        let message = "what a stock ResourceManager left in this store is not read; ryarn keeps \
                       the queues in its own, and first takes them from the files";
        reader.notice(STORE, message);
    }
    let mut properties = reader.configuration.queue_properties();
    if !reader.is_set(&format!("{PREFIX}root.queues")) {
        properties.insert(format!("{PREFIX}root.queues"), "default".into());
        properties.entry(format!("{PREFIX}root.default.capacity")).or_insert("100".into());
    }
    let by_queue_admins = reader.parse(POLICY, |class| match class.strip_prefix(PACKAGE) {
        Some("DefaultConfigurationMutationACLPolicy") => Ok(false),
        Some("capacity.conf.QueueAdminConfigurationMutationACLPolicy") => Ok(true),
        _ => Err("cannot be honoured: Java classes cannot be loaded".into()),
    });
    let by_queue_admins = by_queue_admins.unwrap_or(false);
    Some(MutableQueues { is_durable, own_store, by_queue_admins, properties: properties.into() })
}
