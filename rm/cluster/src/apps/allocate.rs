//! An AM's `allocate`: its asks go in, and it pulls what has been granted.

use std::sync::Arc;

use ryarn_scheduler::{
    AppKey, AskUpdate, ContainerState, Key, NodeKey, PartitionKey, QueueKey, ResourceRequest,
    SchedulerEvent, prefetch,
};

use super::grant_of;
use super::session::{Phase, Session};
use crate::{
    Allocate, Allocation, AttemptId, CallError, Cluster, Grant, Grants, KeyKind, MasterKey,
    NodeAddress, NodeReport, PreemptionWarning, Resource, next_response_id,
};

/// The most ask rows and blacklist entries that an attempt may have, with those of one more call.
const MOST_REQUEST_ENTRIES: usize = 1_000_000;
/// The most changed nodes in one reply. The rest follow in the next.
const MOST_UPDATED_NODES: usize = 2000;

impl Cluster {
    pub(crate) fn allocate(
        &mut self,
        id: AttemptId,
        key_id: i32,
        mut call: Allocate,
    ) -> Result<Arc<Allocation>, CallError> {
        let app = self.session_of(id).ok_or(CallError::AttemptOver(id))?;
        let session = &mut self.apps.sessions[app];
        if session.phase == Phase::Expected {
            return Err(CallError::NotRegistered(id));
        }
        session.last_seen_ms = Some(self.clock.now.steady_ms);
        let expected = session.last_reply.as_ref().map_or(0, |reply| reply.response_id);
        if next_response_id(call.response_id) == expected {
            let replay = session.last_reply.clone();
            return Ok(replay.unwrap_or_else(|| Arc::new(self.empty_allocation(app, 0))));
        }
        if call.response_id != expected {
            return Err(CallError::WrongResponseId {
                attempt: id,
                expected,
                received: call.response_id,
            });
        }
        let is_finishing = session.phase == Phase::Finishing;
        self.scheduler.settled();
        let opportunistic = self.check_opportunistic_asks(app, &mut call)?;
        let mut asks = self.check_request(app, &mut call, &opportunistic)?;
        let requests = self.check_scheduling_requests(app, &mut call, &mut asks)?;
        let mut update_errors = Vec::new();
        if !is_finishing {
            update_errors = self.update_containers(app, std::mem::take(&mut call.updates));
            self.apps.sessions[app].progress = call.progress;
            call.tracking_url.take().inspect(|url| self.update_tracking_url(id, url));
            let Allocate { releases, blacklist_additions, blacklist_removals, .. } = &call;
            let wishes = &requests.wishes;
            let update = AskUpdate {
                asks: &asks,
                wishes,
                releases,
                blacklist_additions,
                blacklist_removals,
            };
            self.remember_releases(id.application, releases);
            self.schedule(SchedulerEvent::Allocate { app, update });
            // An AM that releases its own container ends its attempt.
            self.session_of(id).ok_or(CallError::AttemptOver(id))?;
            self.allocate_opportunistic(app, &opportunistic);
            self.run_processor(app, requests.batch);
        }
        let mut reply = self.pull(app, next_response_id(expected), key_id);
        self.pull_updates(app, update_errors, &mut reply);
        let reply = Arc::new(reply);
        self.apps.sessions[app].last_reply = Some(Arc::clone(&reply));
        Ok(reply)
    }

    /// The containers that an AM has from before it registered.
    pub(super) fn hand_over_kept(&mut self, app: AppKey) -> Grants {
        let mut grants = self.no_grants(app);
        self.retire_nm_tokens(app);
        let session = &mut self.apps.sessions[app];
        // After a restart, any other AM knows what it holds.
        let is_wanted = session.submission.keeps_containers;
        for container in self.scheduler.ledger().containers_of(app).filter(|_| is_wanted) {
            if !container.is_am && !matches!(container.state, ContainerState::Allocated(_)) {
                session.hand_over(container.node, grant_of(container, &self.nodes), &mut grants);
            }
        }
        grants
    }

    /// Those that nodes have brought back from a restart since then.
    #[cold]
    fn hand_over_adopted(&mut self, app: AppKey) -> Box<Grants> {
        let mut grants = Box::new(self.no_grants(app));
        let session = &mut self.apps.sessions[app];
        for id in std::mem::take(&mut session.kept) {
            if let Some(container) = self.scheduler.ledger().container_of(app, id) {
                session.hand_over(container.node, grant_of(container, &self.nodes), &mut grants);
            }
        }
        grants
    }

    /// Cancels what an attempt asks for, and gives back what it has not pulled.
    pub(super) fn withdraw_asks(&mut self, app: AppKey) {
        let cancel = |key| ResourceRequest {
            key,
            place: None,
            size: Resource::ZERO,
            count: 0,
            relax_locality: true,
            partition: PartitionKey::DEFAULT,
        };
        self.scheduler.forget_requests(app);
        let asks: Vec<_> = self.scheduler.ledger().apps[app].open_keys().map(cancel).collect();
        let releases: Vec<_> =
            self.apps.sessions[app].granted.drain(..).map(|(_, id)| id).collect();
        let update = AskUpdate { asks: &asks, releases: &releases, ..AskUpdate::default() };
        self.schedule(SchedulerEvent::Allocate { app, update });
    }

    /// Checks the whole call before any of it is applied.
    fn check_request(
        &self,
        app: AppKey,
        call: &mut Allocate,
        opportunistic: &[ResourceRequest],
    ) -> Result<Vec<ResourceRequest>, CallError> {
        let (session, scheduled) = (&self.apps.sessions[app], &self.scheduler.ledger().apps[app]);
        let added = call.asks.iter().filter(|ask| ask.count > 0).count()
            + opportunistic.iter().filter(|ask| ask.count > 0).count()
            + call.blacklist_additions.len();
        if added > 0 && scheduled.request_entries() + added > MOST_REQUEST_ENTRIES {
            let fault =
                format!("an attempt can have {MOST_REQUEST_ENTRIES} asks and blacklist entries");
            return Err(CallError::InvalidAsk(fault));
        }
        let mut asks = Vec::with_capacity(call.asks.len());
        if !call.asks.is_empty() {
            let rules = self.ask_rules(&session.submission, Some(scheduled.queue));
            for ask in call.asks.drain(..) {
                asks.push(self.check_ask(ask, &rules)?);
            }
        }
        if asks
            .iter()
            .any(|ask| ask.count > 0 && self.scheduler.rules_out(scheduled.queue, &ask.size))
        {
            return Err(CallError::RuledOut);
        }
        if call.blacklist_additions.iter().any(|place| &**place == "*") {
            return Err(CallError::InvalidBlacklist);
        }
        let attempt = session.attempt;
        match call.releases.iter().find(|id| id.attempt() != attempt) {
            Some(&container) if !session.submission.keeps_containers => {
                Err(CallError::InvalidRelease { container, attempt })
            }
            _ => Ok(asks),
        }
    }

    fn update_tracking_url(&mut self, id: AttemptId, url: &Arc<str>) {
        if let Some((attempt, _)) = self.apps.open_attempt(id)
            && attempt.tracking_url.replace(Arc::clone(url)).as_ref() != Some(url)
        {
            self.store_attempt(id.application, None);
        }
    }

    /// Empties the attempt's buffers into a reply.
    fn pull(&mut self, app: AppKey, response_id: i32, key_id: i32) -> Allocation {
        self.prefetch_nodes_of(app);
        let mut reply = self.empty_allocation(app, response_id);
        reply.updated_nodes = self.updated_nodes(app);
        reply.preemption = self.preemption_warning(app);
        if let Some(doomed) = self.nodes.overcommit.doomed_of(self.apps.sessions[app].attempt) {
            let warning = reply.preemption.get_or_insert_with(|| {
                Box::new(PreemptionWarning { containers: Vec::new(), instead: None })
            });
            // Giving up containers on other nodes would not save these.
            warning.instead = None;
            warning.containers.extend(doomed);
        }
        reply.rejected = self.scheduler.take_rejected(app);
        reply.am_rm_key = self.due_am_rm_key(app, key_id);
        self.retire_nm_tokens(app);
        if !self.apps.sessions[app].kept.is_empty() {
            reply.kept = Some(self.hand_over_adopted(app));
        }
        let withheld = self.withhold_gang(app, &mut reply);
        let session = &mut self.apps.sessions[app];
        session.confirm_last_reply(&mut self.nodes);
        reply.completed.reserve_exact(session.completed.len());
        for (completion, reporter) in session.completed.drain(..) {
            reply.completed.push(completion);
            session.reporters.push(reporter);
        }
        let mut granted = std::mem::take(&mut session.granted);
        reply.grants.containers.reserve_exact(granted.len());
        for (key, id) in granted.drain(..) {
            if let Some(container) = self.scheduler.acquire(key, id, self.clock.now.steady_ms) {
                session.hand_over(
                    container.node,
                    grant_of(container, &self.nodes),
                    &mut reply.grants,
                );
            }
        }
        session.granted = withheld.unwrap_or(granted);
        reply
    }

    /// Lets the cache misses of a reply overlap: it touches a node for each container.
    #[inline]
    fn prefetch_nodes_of(&self, app: AppKey) {
        let (session, containers) = (&self.apps.sessions[app], &self.scheduler.ledger().containers);
        let granted = || session.granted.iter().take(32).map(|&(key, _)| key);
        let nodes =
            || granted().filter_map(|key| containers.get(key)).map(|container| container.node);
        granted().for_each(|key| containers.prefetch(key));
        let reporters = session.reporters.iter().take(32).flatten().copied();
        reporters.chain(nodes()).for_each(|node| self.nodes.table.prefetch(node));
        nodes().for_each(|node| prefetch(&self.nodes.table[node].address.id.port));
    }

    fn empty_allocation(&self, app: AppKey, response_id: i32) -> Allocation {
        let ledger = self.scheduler.ledger();
        let root = &ledger.queues[QueueKey::ROOT].accounts[PartitionKey::DEFAULT];
        let rules =
            self.settings.labels.enabled.then(|| &ledger.queues[ledger.apps[app].queue].rules);
        let default_label = rules
            .and_then(|rules| rules.default_label.as_deref())
            .filter(|label| !label.is_empty());
        Allocation {
            response_id,
            grants: self.no_grants(app),
            kept: None,
            completed: Vec::new(),
            updates: None,
            rejected: Vec::new(),
            updated_nodes: Vec::new(),
            headroom: self.scheduler.headroom(app),
            cluster_nodes: default_label.map_or(ledger.node_count, |label| {
                ledger
                    .find_partition(label)
                    .map_or(0, |partition| ledger.partitions[partition].node_count)
            }),
            cluster_vcores: ledger.partitions[PartitionKey::DEFAULT].total.vcores(),
            cluster_pending_containers: root.usage.pending_containers,
            priority: ledger.apps[app].priority,
            preemption: None,
            am_rm_key: None,
        }
    }

    fn no_grants(&self, app: AppKey) -> Grants {
        let session = &self.apps.sessions[app];
        Grants {
            submission: Arc::clone(&session.submission),
            attempt: session.attempt,
            containers: Vec::new(),
            new_nodes: Vec::new(),
            container_key: self.keys.of(KeyKind::Container).current,
            nm_key: self.keys.of(KeyKind::Nm).current,
            token_expiry_ms: self.token_expiry_ms(),
        }
    }

    fn updated_nodes(&mut self, app: AppKey) -> Vec<NodeReport> {
        let mut seen = self.apps.sessions[app].changes_seen;
        let mut reports = Vec::new();
        if seen != self.nodes.changes.latest() {
            for (serial, node) in self.nodes.changes.since(seen).take(MOST_UPDATED_NODES) {
                seen = serial;
                reports.extend(self.node_report(node));
            }
            self.apps.sessions[app].changes_seen = seen;
        }
        reports
    }

    /// Makes NM tokens due again where the key has changed or the node has registered anew.
    fn retire_nm_tokens(&mut self, app: AppKey) {
        let (session, returns) = (&mut self.apps.sessions[app], &self.nodes.returns);
        let key_id = self.keys.of(KeyKind::Nm).current.id;
        if std::mem::replace(&mut session.nm_key_id, key_id) != key_id {
            session.has_nm_token.clear();
        }
        let seen = std::mem::replace(&mut session.returns_seen, returns.latest());
        if seen != returns.latest() {
            let tokens = &mut session.has_nm_token;
            for (_, node) in returns.since(seen) {
                if tokens.contains(node.index()) {
                    tokens.remove(node.index());
                }
            }
        }
    }

    /// The key for a new token, if the caller's is not the newest. A connection outlives the token
    /// that opened it, so once the old key is retired the new token is sent only once.
    fn due_am_rm_key(&mut self, app: AppKey, key_id: i32) -> Option<MasterKey> {
        let ring = self.keys.of(KeyKind::AmRm);
        let newest = Some(ring.newest()).filter(|newest| newest.id != key_id)?;
        let sent = self.apps.sessions[app].am_rm_key_id.replace(newest.id);
        (ring.next.is_some() || sent != Some(newest.id)).then_some(newest)
    }
}

impl Session {
    #[inline]
    fn hand_over(&mut self, node: NodeKey, container: Grant, grants: &mut Grants) {
        self.introduce(node, &container.node, grants);
        grants.containers.push(container);
    }

    /// Has the reply carry an NM token for a node, unless the attempt has one.
    #[inline]
    pub(super) fn introduce(&mut self, node: NodeKey, at: &Arc<NodeAddress>, grants: &mut Grants) {
        if !self.has_nm_token.contains(node.index()) {
            self.has_nm_token.grow_and_insert(node.index());
            self.ran_on.grow_and_insert(node.index());
            grants.new_nodes.push(Arc::clone(at));
        }
    }
}
