//! The containers that an earlier ResourceManager granted, as their nodes report them.

use ryarn_conf::{MAX_AMOUNT, MAX_RESOURCE_TYPES};
use ryarn_scheduler::{Adoption, AppKey, AskUpdate, NodeKey, SchedulerEvent};

use crate::{
    ApplicationId, Cluster, Completion, ContainerId, ExecutionType, NodeState, Resource,
    RunningContainer, exit_status,
};

/// The diagnostics of an attempt whose AM never ran. Even with a limit of one, another follows.
pub(crate) const NEVER_STARTED: &str = "The ResourceManager restarted before the AM was launched";
const AM_MISSING: &str = "The AM's container did not outlast the restart of the ResourceManager. ";
/// The most releases, and the most ends, that are remembered for one application.
const MOST_REMEMBERED: usize = 1_000_000;

impl Cluster {
    /// Those of a new node's containers that live attempts hold.
    pub(crate) fn adoptions(&self, running: &[RunningContainer]) -> Vec<Adoption> {
        let adoption = |container: &RunningContainer| {
            let &RunningContainer { id, size, key, created_ms, version, execution_type, .. } =
                container;
            let (app, is_am) = (self.heir_of(id)?, self.is_current_am(id));
            let wishes = container.tags.as_ref().map(|tags| self.wishes_of_adopted(app, tags));
            Some(Adoption {
                id,
                app,
                size,
                key,
                created_ms,
                version,
                execution_type,
                is_am,
                wishes,
            })
        };
        // No node holds more than this, and the ledger's sums rely on it. The rest are strays.
        let mut held = Resource::ZERO;
        let is_possible = |adoption: &Adoption| {
            held += adoption.size;
            (0..MAX_RESOURCE_TYPES).all(|kind| held[kind] <= MAX_AMOUNT)
        };
        running.iter().filter_map(adoption).take_while(is_possible).collect()
    }

    /// Keeps the room of what a registering node runs and nobody holds, until it is killed.
    pub(crate) fn withhold_strays(&mut self, key: NodeKey, running: &[RunningContainer]) {
        let (ledger, node) = (self.scheduler.ledger(), &self.nodes.table[key]);
        if node.state != NodeState::Running {
            return;
        }
        let is_held = |id: ContainerId| {
            let app = self.apps.live.get(&id.application());
            app.is_some_and(|&app| ledger.container_of(app, id).is_some())
        };
        let guaranteed = running.iter().filter(|it| it.execution_type == ExecutionType::Guaranteed);
        let strays = guaranteed.filter(|container| !is_held(container.id));
        let size =
            strays.fold(Resource::ZERO, |sum, stray| (sum + stray.size).min_each(node.capability));
        self.scheduler.withhold(key, size);
    }

    /// Tells AMs of what earlier attempts left them, and carries out the releases that came before
    /// the node did.
    pub(crate) fn note_adoptions(&mut self, adoptions: &[Adoption]) {
        for &Adoption { id, app, .. } in adoptions {
            let Some(inherited) = self.inheritance.apps.get_mut(&id.application()) else {
                continue;
            };
            inherited.reported.insert(id);
            let session = &mut self.apps.sessions[app];
            session.kept.extend((session.attempt != id.attempt()).then_some(id));
            if inherited.released.remove(&id) {
                let update = AskUpdate { releases: &[id], ..AskUpdate::default() };
                self.schedule(SchedulerEvent::Allocate { app, update });
            }
        }
    }

    /// Ends the attempts whose AMs were to be on a node that has registered without them, so that
    /// they need not wait for the AM's expiry.
    pub(crate) fn settle_earlier_ams(
        &mut self,
        node: NodeKey,
        applications: &[ApplicationId],
        completed: &[Completion],
    ) {
        let expected = self.inheritance.ams_on.remove(&self.nodes.table[node].address.id);
        for id in expected.into_iter().flatten() {
            let Some(&app) = self.apps.live.get(&id.application()) else { continue };
            if !self.is_current_am(id) || self.scheduler.ledger().container_of(app, id).is_some() {
                continue;
            }
            let was_started = self.apps.all[&id.application()].launch_ms > 0
                || applications.contains(&id.application());
            match completed.iter().find(|completion| completion.id == id) {
                Some(completion) => self.am_container_ended(node, completion),
                None if was_started => {
                    let (exit_status, diagnostics) = (exit_status::ABORTED, AM_MISSING.into());
                    self.am_container_ended(node, &Completion { id, exit_status, diagnostics });
                }
                None => {
                    self.am_gone(id.attempt(), Some(exit_status::ABORTED), NEVER_STARTED.into())
                }
            }
        }
    }

    /// Takes out the ends of containers that were never adopted, and passes them on to their AMs.
    #[inline]
    pub(crate) fn pass_on_earlier_completions(
        &mut self,
        node: NodeKey,
        completed: &mut Vec<Completion>,
    ) {
        if self.inheritance.apps.is_empty() {
            return;
        }
        completed.retain(|completion| {
            let id = completion.id;
            let Some(app) = self.heir_of(id) else { return true };
            let is_news = !self.is_current_am(id)
                && self.inheritance.apps.get_mut(&id.application()).is_some_and(|inherited| {
                    inherited.reported.len() < MOST_REMEMBERED && inherited.reported.insert(id)
                });
            if is_news {
                let session = &mut self.apps.sessions[app];
                session.completed.push((completion.clone(), Some(node)));
                if session.attempt == id.attempt() {
                    self.scheduler.note_earlier_end(app);
                }
            }
            !is_news
        });
    }

    /// The application that holds a container of an earlier epoch, if one does.
    fn heir_of(&self, id: ContainerId) -> Option<AppKey> {
        // Epochs can wrap, so an earlier one need not be lower.
        let is_earlier = id.epoch() >= 0 && id.epoch() as u64 != self.settings.applications.epoch;
        if !is_earlier || self.inheritance.discards_work {
            return None;
        }
        let &app = self.apps.live.get(&id.application())?;
        let (application, attempt) = (&self.apps.all[&id.application()], id.attempt());
        let holder = application.attempts.iter().rfind(|holder| holder.id == attempt);
        let is_current = holder.is_some_and(|holder| !holder.has_ended());
        let was_am = holder.and_then(|holder| holder.am.as_ref()).is_some_and(|am| am.id == id);
        let is_kept =
            application.submission.keeps_containers && application.outcome.is_none() && !was_am;
        (is_current || is_kept).then_some(app)
    }

    fn is_current_am(&self, id: ContainerId) -> bool {
        let attempt = self.apps.all.get(&id.application()).and_then(|app| app.attempts.last());
        attempt.and_then(|attempt| attempt.am.as_ref()).is_some_and(|am| am.id == id)
    }

    /// Notes the releases of containers that no node has reported yet.
    #[inline]
    pub(crate) fn remember_releases(&mut self, id: ApplicationId, releases: &[ContainerId]) {
        let epoch = self.settings.applications.epoch;
        if let Some(inherited) = releases.first().and_then(|_| self.inheritance.apps.get_mut(&id)) {
            let room = MOST_REMEMBERED.saturating_sub(inherited.released.len());
            let unreported = releases
                .iter()
                .filter(|id| id.epoch() as u64 != epoch && !inherited.reported.contains(id));
            inherited.released.extend(unreported.take(room));
        }
    }
}
