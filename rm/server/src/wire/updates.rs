//! Container updates and the nodes' queues, in the messages of AMs and NodeManagers.

use hadoop_proto::RemoteError;
use hadoop_proto::yarn::*;
use ryarn_cluster::{
    Allocation, ContainerNews, ExecutionType, Grant, NodeQueue, UpdateError, UpdateFault,
    UpdateKind, UpdateOrder, UpdateRequest,
};
use ryarn_conf::LoadComparator;

use super::errors::{bad_request, required};
use super::grants::ContainerTokens;
use super::resources::saturate;
use super::{Wire, ids};

/// The most update requests in one call.
const MOST_REQUESTS: usize = 100_000;

/// In the order of [`UpdateKind`].
const KINDS: [(UpdateKind, ContainerUpdateTypeProto); 4] = [
    (UpdateKind::Increase, ContainerUpdateTypeProto::IncreaseResource),
    (UpdateKind::Decrease, ContainerUpdateTypeProto::DecreaseResource),
    (UpdateKind::Promote, ContainerUpdateTypeProto::PromoteExecutionType),
    (UpdateKind::Demote, ContainerUpdateTypeProto::DemoteExecutionType),
];

impl Wire {
    #[inline]
    pub(super) fn update_requests(
        &self,
        requests: &[UpdateContainerRequestProto],
    ) -> Result<Vec<UpdateRequest>, RemoteError> {
        if requests.len() > MOST_REQUESTS {
            return Err(bad_request(format!("a call can have {MOST_REQUESTS} update requests")));
        }
        let request = |proto: &UpdateContainerRequestProto| {
            let known = KINDS.iter().find(|(_, kind)| *kind as i32 == proto.update_type);
            let &(kind, _) = known.ok_or_else(|| bad_request("an update has no known type"))?;
            Ok(UpdateRequest {
                id: ids::container(Some(proto.container_id))?,
                version: proto.container_version,
                kind,
                size: proto.capability.as_ref().map(|size| self.resource(size)).transpose()?,
                execution_type: proto
                    .execution_type
                    .map(|_| execution_type(proto.execution_type())),
            })
        };
        requests.iter().map(request).collect()
    }

    #[inline]
    pub(super) fn updated_containers(&self, allocation: &Allocation) -> Vec<UpdatedContainerProto> {
        let (grants, Some(answers)) = (&allocation.grants, &allocation.updates) else {
            return Vec::new();
        };
        let (key, expiry_ms) = (grants.container_key, grants.token_expiry_ms);
        let tokens = ContainerTokens::new(self, &grants.submission, key, expiry_ms);
        let updated = answers.updated.iter().map(|update| UpdatedContainerProto {
            update_type: KINDS[update.kind as usize].1.into(),
            container: self.new_version(&update.container, update.is_am, &tokens),
        });
        updated.collect()
    }

    #[inline]
    pub(super) fn update_errors(&self, allocation: &Allocation) -> Vec<UpdateContainerErrorProto> {
        let errors = allocation.updates.iter().flat_map(|answers| &answers.errors);
        errors.map(|error| self.update_error(error)).collect()
    }

    pub(super) fn update_order(&self, order: &UpdateOrder) -> ContainerProto {
        let (key, expiry_ms) = (order.container_key, order.token_expiry_ms);
        let tokens = ContainerTokens::new(self, &order.submission, key, expiry_ms);
        self.new_version(&order.container, order.is_am, &tokens)
    }

    /// `None` where there is nothing to follow, as in most clusters.
    #[inline]
    pub(super) fn container_news(
        &self,
        increased: &[ContainerProto],
        queue: Option<OpportunisticContainersStatusProto>,
    ) -> Result<Option<Box<ContainerNews>>, RemoteError> {
        let follows_queues = self.settings.containers.opportunistic.is_some();
        if increased.is_empty() && !follows_queues {
            return Ok(None);
        }
        let increase = |container: &ContainerProto| {
            let size = required(container.resource.as_ref(), "size of an increased container")?;
            Ok((ids::container(container.id)?, self.resource(size)?))
        };
        Ok(Some(Box::new(ContainerNews {
            increased: increased.iter().map(increase).collect::<Result<_, RemoteError>>()?,
            queue: follows_queues.then(|| node_queue(&queue.unwrap_or_default())),
        })))
    }

    #[inline]
    pub(super) fn queuing_limit(&self, limit: u32) -> Option<ContainerQueuingLimitProto> {
        let (length, wait_ms) = match self.settings.containers.opportunistic.as_ref()?.comparator {
            LoadComparator::QueueWaitTime => (-1, saturate(limit)),
            _ => (saturate(limit), -1),
        };
        Some(ContainerQueuingLimitProto {
            max_queue_length: Some(length),
            max_queue_wait_time_in_ms: Some(wait_ms),
        })
    }

    fn new_version(&self, grant: &Grant, is_am: bool, tokens: &ContainerTokens) -> ContainerProto {
        let kind =
            if is_am { ContainerTypeProto::ApplicationMaster } else { ContainerTypeProto::Task };
        ContainerProto { container_token: Some(tokens.token(grant, kind)), ..self.container(grant) }
    }

    fn update_error(&self, error: &UpdateError) -> UpdateContainerErrorProto {
        // AMs compare the first four with these words.
        let reason = match error.fault {
            UpdateFault::UnknownContainer => "INVALID_CONTAINER_ID",
            UpdateFault::WrongVersion => "INCORRECT_CONTAINER_VERSION_ERROR",
            UpdateFault::Outstanding => "UPDATE_OUTSTANDING_ERROR",
            UpdateFault::OutOfRange => "RESOURCE_OUTSIDE_ALLOWED_RANGE",
            UpdateFault::OpportunisticOff => {
                "A demotion needs yarn.resourcemanager.opportunistic-container-allocation.enabled"
            }
            UpdateFault::IsAm => "The AM's own container cannot be demoted",
        };
        let request = &error.request;
        let update_request = Some(UpdateContainerRequestProto {
            container_version: request.version,
            container_id: ids::container_proto(request.id),
            update_type: KINDS[request.kind as usize].1.into(),
            capability: request.size.map(|size| self.resource_proto(&size)),
            execution_type: request.execution_type.map(execution_type_proto),
        });
        UpdateContainerErrorProto {
            reason: Some(reason.into()),
            update_request,
            current_container_version: Some(error.version.unwrap_or(-1)),
        }
    }
}

#[inline]
pub(super) fn is_opportunistic(ask: &ResourceRequestProto) -> bool {
    let asked = ask.execution_type_request.map(|request| request.execution_type());
    asked == Some(ExecutionTypeProto::Opportunistic)
}

pub(super) fn execution_type(proto: ExecutionTypeProto) -> ExecutionType {
    match proto {
        ExecutionTypeProto::Guaranteed => ExecutionType::Guaranteed,
        ExecutionTypeProto::Opportunistic => ExecutionType::Opportunistic,
    }
}

#[inline]
pub(super) fn execution_type_proto(kind: ExecutionType) -> i32 {
    match kind {
        ExecutionType::Guaranteed => ExecutionTypeProto::Guaranteed.into(),
        ExecutionType::Opportunistic => ExecutionTypeProto::Opportunistic.into(),
    }
}

fn node_queue(status: &OpportunisticContainersStatusProto) -> NodeQueue {
    let count = |count: i32| count.max(0) as u32;
    NodeQueue {
        length: count(status.wait_queue_length()),
        capacity: count(status.opport_queue_capacity()),
        wait_ms: status.estimated_queue_wait_time().try_into().ok(),
        queued: count(status.queued_opport_containers()),
        running: count(status.running_opport_containers()),
        memory_gb: status.opport_memory_used().max(0) as u64,
        vcores: count(status.opport_cores_used()),
    }
}
