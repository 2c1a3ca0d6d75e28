//! SchedulingRequests, their rejections, and the constraints that an AM registers.

use std::collections::BTreeMap;
use std::sync::Arc;

use hadoop_proto::yarn::*;
use hadoop_proto::{Message, RemoteError};
use ryarn_cluster::{AskKey, BatchedRequest, Constraint, SchedulingRequest, Tags};
use ryarn_conf::PlacementHandler;

use super::Wire;
use super::constraints::constraint;
use super::errors::bad_request;
use super::resources::saturate;

/// Of one request, or one registered constraint.
const MOST_BYTES: usize = 16 * 1024;
const MOST_TAGS: usize = 64;
const MOST_REGISTERED: usize = 1024;

impl Wire {
    #[inline]
    pub fn scheduling_requests(
        &self,
        protos: &[SchedulingRequestProto],
    ) -> Result<Vec<SchedulingRequest>, RemoteError> {
        protos.iter().map(|proto| self.scheduling_request(proto)).collect()
    }

    #[cold]
    fn scheduling_request(
        &self,
        proto: &SchedulingRequestProto,
    ) -> Result<SchedulingRequest, RemoteError> {
        check_length(proto)?;
        let Some(sizing @ ResourceSizingProto { resources: Some(size), .. }) =
            &proto.resource_sizing
        else {
            return Err(bad_request("a SchedulingRequest needs a ResourceSizing with resources"));
        };
        let is_batched = self.settings.placement.handler == PlacementHandler::Processor;
        // As on stock, the processor answers a mere preference with guaranteed containers.
        let kind = proto.execution_type.unwrap_or_default();
        if kind.execution_type() != ExecutionTypeProto::Guaranteed
            && (kind.enforce_execution_type() || !is_batched)
        {
            return Err(bad_request("a SchedulingRequest can be only for GUARANTEED containers"));
        }
        Ok(SchedulingRequest {
            key: AskKey {
                priority: proto.priority.unwrap_or_default().priority(),
                request_id: proto.allocation_request_id(),
            },
            size: self.resource(size)?,
            count: sizing.num_allocations(),
            tags: tags(&proto.allocation_tags)?,
            constraint: constraint(proto.placement_constraint.as_ref())?,
            encoded: if is_batched { proto.encode_to_vec().into() } else { Arc::default() },
        })
    }
}

pub fn registered_constraints(
    entries: &[PlacementConstraintMapEntryProto],
) -> Result<BTreeMap<Tags, Constraint>, RemoteError> {
    if entries.len() > MOST_REGISTERED {
        return Err(bad_request(format!("an AM can register {MOST_REGISTERED} constraints")));
    }
    let entry = |entry: &PlacementConstraintMapEntryProto| {
        check_length(entry)?;
        Ok((tags(&entry.allocation_tags)?, constraint(entry.placement_constraint.as_ref())?))
    };
    entries.iter().map(entry).collect()
}

/// The request as it was sent, but for the containers that it did not get.
pub(super) fn rejection(rejected: &BatchedRequest) -> RejectedSchedulingRequestProto {
    let mut request = SchedulingRequestProto::decode(&*rejected.encoded).unwrap_or_default();
    request.resource_sizing.get_or_insert_default().num_allocations =
        Some(saturate(rejected.row.count));
    let reason = match rejected.is_held_by_limit() {
        true => RejectionReasonProto::RrpCouldNotScheduleOnNode,
        false => RejectionReasonProto::RrpCouldNotPlaceOnNode,
    };
    RejectedSchedulingRequestProto { reason: reason.into(), request }
}

fn tags(tags: &[String]) -> Result<Tags, RemoteError> {
    if tags.len() > MOST_TAGS {
        return Err(bad_request(format!("a container can have {MOST_TAGS} allocation tags")));
    }
    Ok(Arc::new(tags.iter().cloned().collect()))
}

fn check_length(message: &impl Message) -> Result<(), RemoteError> {
    if message.encoded_len() > MOST_BYTES {
        let fault = format!("a constraint with its tags can have {MOST_BYTES} bytes");
        return Err(bad_request(fault));
    }
    Ok(())
}
