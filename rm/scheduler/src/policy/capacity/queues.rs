//! Making the ledger's queues those of the configuration, at the start and on a refresh.

use std::collections::{HashMap, HashSet};

use ryarn_conf::{AutoCreate, CapacitySettings, QueueOrdering, QueueSettings, QueueState};

use super::{CapacityPolicy, Rules};
use crate::ledger::QueueRules;
use crate::placement::Creates;
use crate::{Ledger, QueueKey};

impl CapacityPolicy {
    pub(super) fn replace_queues(
        &mut self,
        ledger: &mut Ledger,
        settings: &CapacitySettings,
    ) -> Result<(), String> {
        let doomed = self.doomed_queues(ledger, settings)?;
        doomed.into_iter().rev().for_each(|key| ledger.remove_queue(key));
        self.settings = settings.clone();
        let root = std::mem::take(&mut self.settings.root);
        self.declare(ledger, None, root, false);
        self.renew_dynamic_queues(ledger);
        Ok(())
    }

    /// The queues that `settings` lack, from the top down, if every change is allowed.
    pub(super) fn doomed_queues(
        &self,
        ledger: &Ledger,
        settings: &CapacitySettings,
    ) -> Result<Vec<QueueKey>, String> {
        let declared: HashMap<_, _> =
            settings.root.walk().map(|queue| (queue.path.as_str(), queue)).collect();
        let (mut doomed, mut is_doomed) = (Vec::new(), HashSet::new());
        for key in ledger.queues_top_down() {
            let queue = &ledger.queues[key];
            let parent =
                queue.parent.map(|parent| (parent, declared.get(&*ledger.queues[parent].path)));
            let is_orphan = parent.is_some_and(|(parent, now)| {
                is_doomed.contains(&parent) || now.is_some_and(|now| now.is_leaf())
            });
            match declared.get(&*queue.path) {
                Some(new) => self.check_change(ledger, key, new)?,
                None if queue.rules.is_dynamic && !is_orphan => {}
                None => {
                    check_removal(ledger, key, settings)?;
                    doomed.push(key);
                    is_doomed.insert(key);
                }
            }
        }
        Ok(doomed)
    }

    /// Enters a queue and those below it, or updates them.
    pub(super) fn declare(
        &mut self,
        ledger: &mut Ledger,
        parent: Option<QueueKey>,
        mut settings: QueueSettings,
        is_dynamic: bool,
    ) -> QueueKey {
        let before = ledger.queue_at(&settings.path).map(|key| ledger.queues[key].rules.state);
        let is_parent_stopped =
            parent.is_some_and(|parent| ledger.queues[parent].rules.state == QueueState::Stopped);
        // Taking the key out of the file does not start a queue again.
        let state = before.filter(|_| !settings.state_is_explicit).unwrap_or(settings.state);
        let shared = QueueRules {
            is_leaf: settings.is_leaf(),
            is_dynamic,
            creates: match settings.auto_create {
                AutoCreate::No => Creates::No,
                AutoCreate::V1 { .. } => Creates::V1,
                AutoCreate::V2 { max_depth, .. } => Creates::V2 { max_depth },
            },
            state: if is_parent_stopped { QueueState::Stopped } else { state },
            maximum_allocation: Some(settings.maximum_allocation),
            submit_acl: settings.submit_acl.clone(),
            administer_acl: settings.administer_acl.clone(),
            accessible_labels: settings.accessible_labels.clone(),
            reservable: settings.reservable.clone(),
            default_label: settings.default_label_expression.clone(),
            max_running_apps: settings.max_parallel_apps,
            maximum_lifetime_s: settings.maximum_lifetime_secs,
            default_lifetime_s: settings.default_lifetime_secs,
        };
        let key = ledger.declare_queue(parent, &settings.path, shared);
        let children = std::mem::take(&mut settings.children);
        let known = self.rules.get(key).is_some().then(|| self.rules.take(key));
        // The key may have been that of a queue that was removed.
        let known = known.filter(|_| before.is_some());
        let mut rules = Rules::new(settings, parent.map(|parent| &self.rules[parent]));
        rules.claim = known.and_then(|known| known.claim);
        self.rules.put(key, rules);
        let declared =
            children.into_iter().map(|child| self.declare(ledger, Some(key), child, false));
        let declared: Vec<_> = declared.collect();
        ledger.put_children_first(key, &declared);
        key
    }

    /// Gives dynamic queues the templates that now hold. One whose parent no longer creates queues
    /// stays as it is.
    fn renew_dynamic_queues(&mut self, ledger: &mut Ledger) {
        for key in ledger.queues_top_down() {
            let queue = &ledger.queues[key];
            if let Some(parent) = queue.parent.filter(|_| queue.rules.is_dynamic) {
                let renewed = self.settings.dynamic_queue(
                    &self.rules[parent].settings,
                    queue.name(),
                    queue.is_leaf(),
                );
                let settings = renewed.unwrap_or_else(|_| (*self.rules[key].settings).clone());
                self.declare(ledger, Some(parent), settings, true);
            }
        }
    }

    fn check_change(
        &self,
        ledger: &Ledger,
        key: QueueKey,
        new: &QueueSettings,
    ) -> Result<(), String> {
        let (queue, old) = (&ledger.queues[key], &self.rules[key].settings);
        let is_v1 = |queue: &QueueSettings| matches!(queue.auto_create, AutoCreate::V1 { .. });
        let is_stopped =
            queue.rules.state == QueueState::Stopped || new.state == QueueState::Stopped;
        let fault = if queue.is_leaf() && !new.is_leaf() && !is_stopped {
            "a leaf must be STOPPED before it becomes a parent"
        } else if queue.is_leaf() && !new.is_leaf() && queue.apps.live > 0 {
            "a leaf cannot become a parent while it has applications"
        } else if !queue.is_leaf() && is_v1(old) != is_v1(new) {
            "auto-create-child-queue.enabled cannot be changed on a parent"
        } else if queue.is_leaf()
            && new.is_leaf()
            && !old.maximum_allocation.fits_in(new.maximum_allocation)
        {
            "a leaf's maximum allocation cannot be lowered"
        } else {
            return Ok(());
        };
        Err(format!("{}: {fault}", queue.path))
    }
}

fn check_removal(
    ledger: &Ledger,
    key: QueueKey,
    settings: &CapacitySettings,
) -> Result<(), String> {
    let queue = &ledger.queues[key];
    let is_stopped =
        queue.rules.state == QueueState::Stopped || settings.stopped_paths.contains(&*queue.path);
    if !is_stopped && !queue.rules.is_dynamic {
        return Err(format!("{}: a queue must be STOPPED before it is removed", queue.path));
    }
    if queue.apps.live > 0 {
        return Err(format!("{}: a queue cannot be removed while it has applications", queue.path));
    }
    Ok(())
}

impl Rules {
    fn new(settings: QueueSettings, parent: Option<&Self>) -> Self {
        let heeds_priority = parent.is_some_and(|parent| {
            parent.settings.queue_ordering == QueueOrdering::PriorityUtilization
        });
        let makes_room = |parent: &Self| {
            parent.may_shrink || matches!(parent.settings.auto_create, AutoCreate::V2 { .. })
        };
        Self {
            application_ordering: settings.application_ordering,
            priority: heeds_priority.then_some(settings.priority),
            position: 0,
            minimum_user_limit_percent: settings.minimum_user_limit_percent,
            user_limit_factor: Some(settings.user_limit_factor).filter(|&factor| factor >= 0.0),
            may_shrink: parent.is_some_and(makes_room),
            claim: None,
            was_unused: false,
            settings: Box::new(settings),
        }
    }
}
