//! Recounts the ledger from its containers and asks.

use std::fmt::Debug;

use ryarn_conf::Resource;

use super::{Ledger, Stage, Usage};
use crate::{PartitionKey, QueueKey};

impl Ledger {
    /// Checks that node, application, user, queue and cluster totals agree. It reads everything,
    /// so it is for tests and for looking into a fault.
    pub(crate) fn audit(&self) -> Result<(), String> {
        self.audit_nodes()?;
        self.audit_updates()?;
        self.audit_opportunistic()?;
        self.audit_claims()?;
        self.audit_constraints()?;
        self.audit_promises()?;
        for partition in self.partitions.keys() {
            self.audit_apps(partition)?;
            self.audit_users(partition)?;
            for queue in self.queues.keys() {
                self.audit_queue(queue, partition)?;
            }
            let nodes = || self.nodes.iter().filter(|(_, node)| node.partition == partition);
            let total: Resource = nodes().map(|(_, node)| node.total).sum();
            agree("a partition's total", &partition, &self.partitions[partition].total, &total)?;
            let used: Resource = nodes().map(|(_, node)| node.used).sum();

            agree(
                "the cluster's use",
                &partition,
                &self.granted(QueueKey::ROOT, partition),
                &used,
            )?;
        }
        let root = &self.queues[QueueKey::ROOT];
        agree(
            "the live applications",
            &root.path,
            &(root.apps.live as usize),
            &self.apps.iter().count(),
        )?;
        let running = self.apps.iter().filter(|(_, app)| app.granted() > 0).count();
        agree("the running applications", &root.path, &(root.apps.running as usize), &running)
    }

    fn audit_nodes(&self) -> Result<(), String> {
        let mut containers = 0;
        for (key, node) in self.nodes.iter() {
            let held = node.containers.in_order(&self.containers);
            let used: Resource = held.iter().map(|&held| self.containers[held].guaranteed()).sum();
            agree("a node's use", &node.name, &node.used, &used)?;
            let homes = held.iter().all(|&held| self.containers[held].node == key);
            agree("that a node's containers are its own", &node.name, &homes, &true)?;
            let is_bounded = node.free.fits_in(node.total - node.used);
            agree("that a node's free room is unused", &node.name, &is_bounded, &true)?;
            containers += held.len();
        }
        agree("the nodes", &"all", &(self.node_count as usize), &self.nodes.iter().count())?;
        agree("the containers", &"all", &containers, &self.containers.iter().count())
    }

    fn audit_apps(&self, partition: PartitionKey) -> Result<(), String> {
        for (key, app) in self.apps.iter() {
            let mut usage = Usage::default();
            let held = self.containers_of(key).filter(|held| held.partition == partition);
            held.filter(|held| !held.is_opportunistic()).for_each(|held| usage.charge(&held.size));
            for (_, ask) in app.asks.open().filter(|(_, ask)| ask.partition == partition) {
                let count = i64::from(ask.any.count);
                usage.add_pending(&ask.demand().amount(count), count);
            }
            let nodes = self.nodes.iter().filter(|(_, node)| node.partition == partition);
            for (node, held) in nodes
                .filter_map(|(at, node)| Some((at, node.reservation.as_ref()?)))
                .filter(|(_, held)| held.app == key)
            {
                usage.add_reserved(&held.size, 1);
                let is_listed = app.reserved_nodes(held.key).any(|listed| listed == node);
                agree("that an application knows its reservation", &app.id, &is_listed, &true)?;
            }
            agree("an application's usage", &app.id, &app.accounts[partition].usage, &usage)?;
        }
        Ok(())
    }

    fn audit_users(&self, partition: PartitionKey) -> Result<(), String> {
        for (key, user) in self.users.iter() {
            let apps = || self.apps.iter().map(|(_, app)| app).filter(|app| app.user == key);
            let account = &user.accounts[partition];
            let used = apps().map(|app| self.usage_in_queue(app, partition).used).sum();
            agree("a user's use", &user.name, &account.used, &used)?;
            let attempts = || apps().filter_map(|app| app.attempt.as_ref());
            let ams =
                attempts().filter(|am| am.stage == Stage::Active && am.am_partition == partition);
            agree(
                "a user's AMs",
                &user.name,
                &account.am_used,
                &ams.map(|am| am.counted_am(&self.traits)).sum(),
            )?;
            let counts =
                [user.live_apps, user.asking_apps, user.active_attempts, user.inactive_attempts];
            let recounts = [
                apps().count(),
                apps().filter(|app| app.is_asking && !app.asks.is_met()).count(),
                attempts().filter(|attempt| attempt.stage == Stage::Active).count(),
                attempts().filter(|attempt| attempt.stage == Stage::Inactive).count(),
            ];
            agree("a user's applications", &user.name, &counts.map(|n| n as usize), &recounts)?;
        }
        Ok(())
    }

    fn audit_queue(&self, key: QueueKey, partition: PartitionKey) -> Result<(), String> {
        let queue = &self.queues[key];
        let account = &queue.accounts[partition];
        let apps = self.apps.iter().filter(|(_, app)| app.queue == key);
        let (mut usage, mut runnable) = (Usage::default(), 0);
        for (_, app) in apps {
            usage.add(&self.usage_in_queue(app, partition), 1);
            runnable += u32::from(app.is_runnable());
        }
        for child in queue.children.iter().map(|&child| &self.queues[child]) {
            usage.add(&child.accounts[partition].usage, 1);
            runnable += child.runnable_attempts;
        }
        agree("a queue's runnable attempts", &queue.path, &queue.runnable_attempts, &runnable)?;
        agree("a queue's usage", &queue.path, &account.usage, &usage)?;

        let users = || queue.users.values().map(|&user| &self.users[user]);
        let am_used = users().map(|user| user.accounts[partition].am_used).sum();
        agree("a queue's AMs", &queue.path, &account.am_used, &am_used)?;
        let asking = || users().filter(|user| user.asking_apps > 0);
        let kept = (queue.asking_users as usize, queue.asking_weight, account.asking_users_used);
        let weight = asking().map(|user| user.weight_units()).sum();
        let used = asking().map(|user| user.accounts[partition].used).sum();
        agree("a queue's asking users", &queue.path, &kept, &(asking().count(), weight, used))?;
        let inactive = users().filter(|user| user.is_inactive()).count();
        agree(
            "a queue's inactive users",
            &queue.path,
            &(queue.inactive_users as usize),
            &inactive,
        )?;
        if !self.traits.tracks_dominant_use {
            return Ok(());
        }
        let total = &self.partitions[partition].total;
        let shares: f32 =
            users().map(|user| self.calculator.ratio(&user.accounts[partition].used, total)).sum();
        let is_close = (account.dominant_shares - shares).abs() <= 0.001 * shares.max(1.0);
        agree("that a queue's dominant shares add up", &queue.path, &is_close, &true)
    }
}

/// Fails unless the ledger's figure is the recounted one.
fn agree<T: PartialEq + Debug>(
    what: &str,
    of: &dyn Debug,
    kept: &T,
    recount: &T,
) -> Result<(), String> {
    if kept == recount {
        return Ok(());
    }
    Err(format!("{what} ({of:?}): the ledger has {kept:?}, a recount gives {recount:?}"))
}
