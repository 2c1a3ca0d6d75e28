//! The node events.

use ryarn_conf::Resource;

use crate::{
    Adoption, Container, ContainerId, ContainerState, Decision, EndCause, Node, NodeKey, NodeSpec,
    QueueKey, Scheduler,
};

impl Scheduler {
    pub(crate) fn add_node(&mut self, key: NodeKey, spec: NodeSpec, containers: &[Adoption]) {
        let node = Node {
            key,
            name: spec.name,
            rack: spec.rack,
            partition: self.partition_for(&spec.label),
            reservation: None,
            claims: Vec::new(),
            is_promised: false,
            drained_from: None,
            advance: None,
            total: spec.total,
            used: Resource::ZERO,
            free: spec.total,
            containers: Default::default(),
            last_heartbeat_ms: self.now.steady_ms,
        };
        self.ledger.nodes.put(key, node);
        self.ledger.count_node(key);
        self.follow_promised_node(key);
        self.shares_are_stale = true;
        for adoption in containers {
            self.adopt(key, adoption);
        }
    }

    pub(crate) fn remove_node(&mut self, key: NodeKey) {
        self.release_node(key);
        for container in self.ledger.nodes[key].containers.in_order(&self.ledger.containers) {
            self.end_container(container, EndCause::NodeRemoved);
        }
        self.ledger.drop_kept_tags(key);
        self.ledger.discount_node(key);
        self.ledger.forget_load(key);
        self.ledger.nodes.take(key);
        self.shares_are_stale = true;
    }

    pub(crate) fn resize_node(&mut self, key: NodeKey, size: Resource) {
        if !self.ledger.nodes[key].total.fits_in(size) {
            // What it is held for may never fit now.
            self.release_node(key);
        }
        self.set_size(key, size, self.ledger.nodes[key].is_draining());
    }

    pub(crate) fn set_draining(&mut self, key: NodeKey, is_draining: bool) {
        self.release_node(key);
        self.set_size(key, *self.ledger.nodes[key].whole_size(), is_draining);
    }

    fn set_size(&mut self, key: NodeKey, size: Resource, is_draining: bool) {
        self.ledger.discount_node(key);
        let node = &mut self.ledger.nodes[key];
        let total = if is_draining { node.used } else { size };
        node.drained_from = is_draining.then(|| Box::new(size));
        node.free += total - node.total;
        node.total = total;
        self.ledger.count_node(key);
        self.shares_are_stale = true;
    }

    /// The node's containers stay, and count in the new partition.
    pub(crate) fn relabel_node(&mut self, key: NodeKey, label: &str) {
        let partition = self.partition_for(label);
        self.release_node(key);
        self.ledger.discount_node(key);
        let before = std::mem::replace(&mut self.ledger.nodes[key].partition, partition);
        self.ledger.count_node(key);
        self.shares_are_stale = true;
        for container in self.ledger.nodes[key].containers.in_order(&self.ledger.containers) {
            self.ledger.containers[container].partition = partition;
            let Container { app, size, .. } = self.ledger.containers[container];
            if !self.ledger.containers[container].is_opportunistic() {
                self.ledger.credit(app, before, &size);
                self.ledger.charge(app, partition, &size);
            }
            self.renew_growth(container);
            self.reorder(app);
        }
    }

    pub(crate) fn update_node(
        &mut self,
        key: NodeKey,
        launched: &[ContainerId],
        completed: &[ContainerId],
    ) {
        self.ledger.prefetch_reported(key, launched, completed);
        for &id in launched {
            match self.ledger.nodes[key].containers.find(id, &self.ledger.containers) {
                Some(container) => match &mut self.ledger.containers[container].state {
                    // Nobody has its token yet, so the report is false.
                    ContainerState::Allocated(_) => {}
                    state => *state = ContainerState::Running,
                },
                None => self.decisions.push(Decision::Stray { node: key, id }),
            }
        }
        for (index, &id) in completed.iter().enumerate() {
            match self.ledger.nodes[key].containers.find(id, &self.ledger.containers) {
                Some(container) => self.end_container(container, EndCause::Reported { index }),
                None => self.decisions.push(Decision::UnknownCompletion { index }),
            }
        }
        // The reply orders the node to kill what has ended, so that room is free from here on.
        self.ledger.drop_kept_tags(key);
        let node = &mut self.ledger.nodes[key];
        node.free = node.total - node.used;
        node.last_heartbeat_ms = self.now.steady_ms;
        let advance = node.advance.take();
        if let Some(size) = &node.drained_from {
            if node.total != node.used {
                let size = **size;
                self.set_size(key, size, true);
            }
            return;
        }
        self.ledger.file_node(key);
        if self.ledger.queues[QueueKey::ROOT].apps.live > 0 && self.is_granting() {
            self.settle();
            self.fill(key, advance);
        }
    }
}
