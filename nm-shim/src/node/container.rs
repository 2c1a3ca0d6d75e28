//! One container on a node, with its status encoded once for all its heartbeats.
//!
//! A message is the concatenation of its fields, so a status is put together from parts: the id
//! and the description stay, and the state between them changes when the container ends.

use std::ops::Range;

use hadoop_proto::Message;
use hadoop_proto::yarn::{
    ApplicationIdProto, ContainerIdProto, ContainerStateProto, ContainerStatusProto,
    ContainerSubStateProto, ContainerTokenIdentifierProto, ExecutionTypeProto,
    NmContainerStatusProto, StringStringMapProto,
};
use prost::encoding::{WireType, encode_key, encode_varint, int32, message};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::{Order, exit_status};

/// Field numbers of `ContainerStatusProto`.
mod field {
    pub const ID: u32 = 1;
    pub const STATE: u32 = 2;
    pub const DIAGNOSTICS: u32 = 3;
    pub const EXIT_STATUS: u32 = 4;
    pub const CAPABILITY: u32 = 5;
    pub const EXECUTION_TYPE: u32 = 6;
    pub const SUB_STATE: u32 = 8;
}

/// `NodeStatusProto::containers_statuses`.
const STATUSES_FIELD: u32 = 3;
/// Room for a status without its attributes, if there are no further resource types.
const USUAL_STATUS_BYTES: usize = 128;

/// A container id, without the choice of which fields are set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub application: ApplicationIdProto,
    attempt: i32,
    pub id: i64,
}

pub(super) struct Container {
    /// The status while it runs, then the token's identifier.
    bytes: Vec<u8>,
    id_end: usize,
    description: Range<usize>,
    status_end: usize,
    pub memory_mb: i64,
    pub vcores: i32,
    pub is_opportunistic: bool,
    /// When a simulated container ends by itself.
    pub deadline: Option<Instant>,
    /// How it ended, or will.
    pub exit_status: i32,
    pub diagnostics: String,
    /// Whether it was told to end, which settles its exit status.
    pub killed: bool,
    /// The way to whoever runs it. Closing it is the order to kill.
    pub orders: Option<mpsc::Sender<Order>>,
}

impl From<&ContainerIdProto> for Key {
    fn from(id: &ContainerIdProto) -> Self {
        let attempt = id.app_attempt_id.unwrap_or_default();
        Self {
            application: attempt.application_id.unwrap_or_default(),
            attempt: attempt.attempt_id(),
            id: id.id(),
        }
    }
}

impl Container {
    /// `identifier` is the encoded `grant`, and `attributes` come from [`attributes`].
    pub fn new(
        grant: &ContainerTokenIdentifierProto,
        identifier: &[u8],
        attributes: &[u8],
    ) -> Self {
        let size = USUAL_STATUS_BYTES + attributes.len() + identifier.len();
        let mut bytes = Vec::with_capacity(size);
        let id = grant.container_id.unwrap_or_default();
        message::encode(field::ID, &id, &mut bytes);
        let id_end = bytes.len();
        let running = ContainerStateProto::CRunning;
        put_state(&mut bytes, running, "", exit_status::INVALID);
        let description_start = bytes.len();
        let resource = grant.resource.as_ref();
        if let Some(resource) = resource {
            message::encode(field::CAPABILITY, resource, &mut bytes);
        }
        let execution_type = grant.execution_type().into();
        int32::encode(field::EXECUTION_TYPE, &execution_type, &mut bytes);
        bytes.extend_from_slice(attributes);
        let description = description_start..bytes.len();
        put_sub_state(&mut bytes, ContainerSubStateProto::CssRunning);
        let status_end = bytes.len();
        bytes.extend_from_slice(identifier);
        Self {
            bytes,
            id_end,
            description,
            status_end,
            memory_mb: resource.map_or(0, |r| r.memory()),
            vcores: resource.map_or(0, |r| r.virtual_cores()),
            is_opportunistic: grant.execution_type() == ExecutionTypeProto::Opportunistic,
            deadline: None,
            exit_status: exit_status::INVALID,
            diagnostics: String::new(),
            killed: false,
            orders: None,
        }
    }

    /// Takes the size and execution type of `updated`, and carries on as before.
    pub fn update(&mut self, updated: Self) {
        *self = Self {
            deadline: self.deadline,
            exit_status: self.exit_status,
            diagnostics: std::mem::take(&mut self.diagnostics),
            killed: self.killed,
            orders: self.orders.take(),
            ..updated
        };
    }

    /// Appends a RUNNING status to an encoded `NodeStatusProto`.
    pub fn put_running(&self, out: &mut Vec<u8>) {
        put_bytes(out, STATUSES_FIELD, &self.bytes[..self.status_end]);
    }

    /// Appends a COMPLETE status to an encoded `NodeStatusProto`.
    pub fn put_complete(&self, out: &mut Vec<u8>) {
        put_bytes(out, STATUSES_FIELD, &self.complete_status());
    }

    /// The size of what [`Self::put_running`] appends, or a little more.
    pub fn size_hint(&self) -> usize {
        self.status_end + 4
    }

    pub fn status(&self, state: ContainerStateProto) -> ContainerStatusProto {
        let status = match state {
            ContainerStateProto::CComplete => {
                ContainerStatusProto::decode(&*self.complete_status())
            }
            _ => ContainerStatusProto::decode(&self.bytes[..self.status_end]),
        };
        status.unwrap_or_default()
    }

    /// What a registration says about it.
    pub fn report(&self, state: ContainerStateProto) -> NmContainerStatusProto {
        let (grant, status) = (self.grant(), self.status(state));
        NmContainerStatusProto {
            container_id: grant.container_id,
            container_state: status.state,
            priority: grant.priority,
            diagnostics: status.diagnostics,
            container_exit_status: status.exit_status,
            creation_time: Some(grant.creation_time()),
            node_label_expression: Some(grant.node_label_expression().to_owned()),
            version: Some(grant.version()),
            execution_type: status.execution_type,
            allocation_request_id: Some(grant.allocation_request_id()),
            resource: grant.resource,
            allocation_tags: grant.allocation_tags,
        }
    }

    pub fn grant(&self) -> ContainerTokenIdentifierProto {
        ContainerTokenIdentifierProto::decode(&self.bytes[self.status_end..]).unwrap_or_default()
    }

    fn complete_status(&self) -> Vec<u8> {
        let mut status = Vec::with_capacity(self.size_hint() + self.diagnostics.len());
        status.extend_from_slice(&self.bytes[..self.id_end]);
        let complete = ContainerStateProto::CComplete;
        put_state(&mut status, complete, &self.diagnostics, self.exit_status);
        status.extend_from_slice(&self.bytes[self.description.clone()]);
        put_sub_state(&mut status, ContainerSubStateProto::CssDone);
        status
    }
}

/// The encoded attributes that all containers on `host` have.
pub(super) fn attributes(host: &str) -> Vec<u8> {
    let attribute = |key: &str| StringStringMapProto {
        key: Some(key.to_owned()),
        value: Some(host.to_owned()),
    };
    let status = ContainerStatusProto {
        container_attributes: vec![attribute("HOST"), attribute("IPS")],
        ..ContainerStatusProto::default()
    };
    status.encode_to_vec()
}

/// Appends a string, or a message that is already encoded.
pub(super) fn put_bytes(out: &mut Vec<u8>, field: u32, bytes: &[u8]) {
    encode_key(field, WireType::LengthDelimited, out);
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

fn put_state(out: &mut Vec<u8>, state: ContainerStateProto, diagnostics: &str, exit_status: i32) {
    int32::encode(field::STATE, &state.into(), out);
    put_bytes(out, field::DIAGNOSTICS, diagnostics.as_bytes());
    int32::encode(field::EXIT_STATUS, &exit_status, out);
}

fn put_sub_state(out: &mut Vec<u8>, sub_state: ContainerSubStateProto) {
    int32::encode(field::SUB_STATE, &sub_state.into(), out);
}
