//! An AM's update requests, and why one is refused.

use std::collections::BTreeSet;

use ryarn_conf::Resource;

use super::Aspect;
use crate::{AppKey, AskKey, ContainerId, ContainerKey, ContainerState, ExecutionType, Scheduler};

/// What is done to a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateKind {
    Increase,
    Decrease,
    /// From opportunistic to guaranteed.
    Promote,
    Demote,
}

/// A request to change a container, as it was sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UpdateRequest {
    pub id: ContainerId,
    /// The one that the AM knows.
    pub version: i32,
    pub kind: UpdateKind,
    /// The target of an increase or a decrease.
    pub size: Option<Resource>,
    /// The target of a promotion or a demotion.
    pub execution_type: Option<ExecutionType>,
}

/// A request that is refused. The rest of its call is carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UpdateError {
    pub request: UpdateRequest,
    pub fault: UpdateFault,
    /// The container's, if the application has it.
    pub version: Option<i32>,
}

/// Why a request is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateFault {
    /// The application has no such container.
    UnknownContainer,
    WrongVersion,
    /// Another update of the container is under way, and this one cannot replace it.
    Outstanding,
    /// The size is missing, negative, above the largest allocation, or no decrease.
    OutOfRange,
    /// A demotion, while opportunistic containers are not enabled.
    OpportunisticOff,
    /// A demotion of the AM's own container.
    IsAm,
}

/// A request that has been checked.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    pub(super) container: ContainerKey,
    pub(super) kind: UpdateKind,
    /// Afterwards.
    pub(super) size: Resource,
}

impl Scheduler {
    /// Sorts one call's requests. The updates must be applied before anything else happens.
    pub fn check_updates(
        &self,
        app: AppKey,
        requests: Vec<UpdateRequest>,
        steady_ms: u64,
    ) -> (Vec<Update>, Vec<UpdateError>) {
        let (ledger, held) = (&self.ledger, &self.ledger.apps[app].containers);
        let maximum = self.maximum_allocation(Some(ledger.apps[app].queue), steady_ms);
        let is_handed_over = |&key: &ContainerKey| {
            !matches!(ledger.containers[key].state, ContainerState::Allocated(_))
        };
        let (mut updates, mut errors, mut taken) = (Vec::new(), Vec::new(), BTreeSet::new());
        for request in requests {
            let key = held.find(request.id, &ledger.containers).filter(is_handed_over);
            let version = key.map(|key| ledger.containers[key].version);
            let checked = match key {
                None => Err(UpdateFault::UnknownContainer),
                Some(_) if version != Some(request.version) => Err(UpdateFault::WrongVersion),
                Some(key) if taken.contains(&key) => Err(UpdateFault::Outstanding),
                Some(key) => match request.kind {
                    UpdateKind::Increase | UpdateKind::Decrease => {
                        self.check_resize(key, &request, &maximum).map(Some)
                    }
                    UpdateKind::Promote | UpdateKind::Demote => self.check_retyping(key, &request),
                },
            };
            match checked {
                Ok(update) => {
                    taken.extend(update.map(|update| update.container));
                    updates.extend(update);
                }
                Err(fault) => errors.push(UpdateError { request, fault, version }),
            }
        }
        (updates, errors)
    }

    fn check_resize(
        &self,
        key: ContainerKey,
        request: &UpdateRequest,
        maximum: &Resource,
    ) -> Result<Update, UpdateFault> {
        let (ledger, container) = (&self.ledger, &self.ledger.containers[key]);
        let is_allowed = |size: &Resource| Resource::ZERO.fits_in(*size) && size.fits_in(*maximum);
        let asked = request.size.filter(is_allowed).ok_or(UpdateFault::OutOfRange)?;
        let rounded = match container.is_opportunistic() {
            true => self.normalize_opportunistic(&asked, maximum),
            false => self.normalize(&asked, maximum),
        };
        let size = match request.kind {
            UpdateKind::Increase => rounded.max_each(container.size),
            _ => rounded.min_each(container.size),
        };
        let is_possible = match request.kind {
            // A guaranteed one waits, since its node may grow.
            UpdateKind::Increase => {
                !container.is_opportunistic()
                    || ledger.calculator.fits(&size, &ledger.nodes[container.node].total)
            }
            _ => ledger.calculator.fits(&asked, &container.size),
        };
        if !is_possible {
            return Err(UpdateFault::OutOfRange);
        }
        let is_being_promoted = container.is_opportunistic() && self.awaits_growth(key);
        if is_being_promoted
            || self.awaits_order(key, Aspect::Type)
            || self.untold(key).is_some_and(|it| it != UpdateKind::Increase)
        {
            return Err(UpdateFault::Outstanding);
        }
        Ok(Update { container: key, kind: request.kind, size })
    }

    /// As in YARN the target type decides, and one that the container has already is no request.
    fn check_retyping(
        &self,
        key: ContainerKey,
        request: &UpdateRequest,
    ) -> Result<Option<Update>, UpdateFault> {
        let container = &self.ledger.containers[key];
        let kind = match request.execution_type {
            Some(ExecutionType::Guaranteed) => UpdateKind::Promote,
            Some(ExecutionType::Opportunistic) => UpdateKind::Demote,
            None => request.kind,
        };
        match (kind == UpdateKind::Promote, container.is_opportunistic()) {
            (true, false) | (false, true) => Ok(None),
            (true, true) if self.awaits_growth(key) => Err(UpdateFault::Outstanding),
            (false, false) if !self.grants_opportunistic() => Err(UpdateFault::OpportunisticOff),
            (false, false) if container.is_am => Err(UpdateFault::IsAm),
            _ if self.untold(key).is_some() || self.awaits_order(key, Aspect::Size) => {
                Err(UpdateFault::Outstanding)
            }
            _ => Ok(Some(Update { container: key, kind, size: container.size })),
        }
    }

    fn untold(&self, key: ContainerKey) -> Option<UpdateKind> {
        self.ledger.apps[self.ledger.containers[key].app].changes.get(&key)?.untold
    }

    /// One that has not started takes its newest token with it.
    fn awaits_order(&self, key: ContainerKey, aspect: Aspect) -> bool {
        let container = &self.ledger.containers[key];
        container.state == ContainerState::Running
            && self.ledger.updates.orders.get(&(container.node, key)) == Some(&aspect)
    }

    fn awaits_growth(&self, key: ContainerKey) -> bool {
        let asks = &self.ledger.apps[self.ledger.containers[key].app].asks;
        asks.get(AskKey::growth_of(key)).is_some()
    }
}
