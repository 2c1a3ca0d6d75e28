//! Containers that change, and opportunistic ones. The node has no queue: one that does not fit is
//! killed, as on a NodeManager whose queue is full.

use std::cmp::Reverse;

use hadoop_proto::common::TokenProto;
use hadoop_proto::yarn::{
    ContainerIdProto, ContainerProto, ContainerTokenIdentifierProto, NmTokenIdentifierProto,
    OpportunisticContainersStatusProto,
};
use hadoop_proto::{Exception, RemoteError};

use super::container::Container;
use super::{Kill, Node, State, admission};
use crate::exit_status;

const FOR_ROOM: Kill = Kill(
    exit_status::KILLED_BY_CONTAINER_SCHEDULER,
    "The opportunistic container was stopped because its node has no room for it.",
);

impl Node {
    /// Gives a container the size and type in a token that its AM brings.
    pub fn update(
        &self,
        caller: &NmTokenIdentifierProto,
        token: &TokenProto,
    ) -> Result<ContainerIdProto, RemoteError> {
        let grant = admission::read(token)?;
        let (id, mut state) = (grant.container_id.unwrap_or_default(), self.state());
        self.verify(&state, token, &grant)?;
        Self::check_owner(caller, &id)?;
        self.take_version(&mut state, token, grant).map(|()| id)
    }

    /// The same for a token in a heartbeat's reply. The AM may have brought it first.
    pub(super) fn obey_update(&self, state: &mut State, order: &ContainerProto) {
        if let Some(token) = &order.container_token
            && let Ok(grant) = admission::read(token)
        {
            let _ = self.take_version(state, token, grant);
        }
    }

    fn take_version(
        &self,
        state: &mut State,
        token: &TokenProto,
        grant: ContainerTokenIdentifierProto,
    ) -> Result<(), RemoteError> {
        let id = grant.container_id.unwrap_or_default();
        let container = state.running.get_mut(&(&id).into());
        let container =
            container.ok_or_else(|| Exception::Yarn.with(format!("{id} does not run here")))?;
        let version = container.grant().version();
        if grant.version() <= version {
            return Err(Exception::Yarn.with(format!("{id} has the version {version} already")));
        }
        let updated = Container::new(&grant, &token.identifier, &self.attributes);
        let grew = updated.memory_mb > container.memory_mb || updated.vcores > container.vcores;
        let more_mb = updated.memory_mb.wrapping_sub(container.memory_mb);
        state.used_mb = state.used_mb.wrapping_add(more_mb);
        container.update(updated);
        if grew {
            let (id, resource) = (Some(id), grant.resource);
            state.increased.push(ContainerProto { id, resource, ..ContainerProto::default() });
        }
        self.make_room(state);
        Ok(())
    }

    /// Kills opportunistic containers, the newest first, until the rest fit the node's memory. Says
    /// whether they do.
    pub(super) fn make_room(&self, state: &mut State) -> bool {
        let mut excess_mb = state.used_mb.saturating_sub(state.capability.memory());
        if excess_mb <= 0 {
            return true;
        }
        let opportunistic = state.running.iter().filter(|(_, it)| it.is_opportunistic);
        let mut victims: Vec<_> = opportunistic.map(|(&key, it)| (key, it)).collect();
        // Those that are dying already go first.
        victims.sort_by_cached_key(|(key, it)| {
            Reverse((it.killed, it.grant().creation_time(), key.id))
        });
        let victims: Vec<_> = victims.into_iter().map(|(key, it)| (key, it.memory_mb)).collect();
        for (key, memory_mb) in victims {
            if excess_mb > 0 {
                self.kill(state, key, FOR_ROOM);
                excess_mb = excess_mb.saturating_sub(memory_mb);
            }
        }
        excess_mb <= 0
    }
}

/// What a heartbeat says of the opportunistic containers that run.
#[derive(Default)]
pub(super) struct Opportunistic {
    containers: i32,
    memory_mb: i64,
    vcores: i32,
}

impl Opportunistic {
    pub fn count(&mut self, container: &Container) {
        if container.is_opportunistic {
            self.containers += 1;
            self.memory_mb = self.memory_mb.saturating_add(container.memory_mb);
            self.vcores = self.vcores.saturating_add(container.vcores);
        }
    }

    pub fn status(&self) -> OpportunisticContainersStatusProto {
        OpportunisticContainersStatusProto {
            running_opport_containers: Some(self.containers),
            // Hadoop's unit here is the GB.
            opport_memory_used: Some(self.memory_mb / 1024),
            opport_cores_used: Some(self.vcores),
            queued_opport_containers: Some(0),
            wait_queue_length: Some(0),
            estimated_queue_wait_time: None,
            opport_queue_capacity: Some(0),
        }
    }
}
