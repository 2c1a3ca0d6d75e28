//! Requests of clients, AMs and NodeManagers, through the edge into a core that is audited after
//! each. An input is a run of them.

use std::collections::HashMap;
use std::sync::Arc;

use hadoop_proto::Message;
use hadoop_proto::yarn::*;
use ryarn_cluster::{ApplicationId, Caller, Cluster, HeartbeatReply, next_response_id};
use ryarn_server::wire::{Wire, ids};

use crate::driver::{Driver, SETTINGS, START_MS, activation, owner, user};
use crate::fields::{from_steps, steps};

const REGISTER_NODE: u32 = 1;
const HEARTBEAT: u32 = 2;
const SUBMIT: u32 = 3;
/// These three are the first application's; 3 more is the second's.
const REGISTER_MASTER: u32 = 4;
const ALLOCATE: u32 = 5;
const FINISH_MASTER: u32 = 6;

pub fn run(input: &[u8]) {
    play(input, input.len() % 2);
}

pub(super) fn play(input: &[u8], policy: usize) -> Driver {
    let settings = &SETTINGS[policy];
    let cluster = Cluster::new(Arc::clone(settings), activation());
    let mut driver = Driver::new(cluster, Wire::new(Arc::clone(settings), START_MS));
    // Kept here, since a run whose ids are out of step would get no further.
    let mut response_ids = HashMap::new();
    for (kind, bytes) in steps(input) {
        step(&mut driver, &mut response_ids, kind, &bytes);
        driver.wait(700);
    }
    driver.report();
    driver
}

fn step(
    driver: &mut Driver,
    ids: &mut HashMap<String, i32>,
    kind: u32,
    bytes: &[u8],
) -> Option<()> {
    let wire = driver.wire.clone();
    let (number, kind) = if kind > FINISH_MASTER { (2, kind - 3) } else { (1, kind) };
    let attempt = application(number).attempt(1);
    let master = Caller::Master { attempt, key_id: 1 };
    match kind {
        REGISTER_NODE => {
            let call =
                wire.registration(Message::decode(bytes).ok()?, None, "/rack".into()).ok()?;
            ids.remove(&call.address.id.to_string());
            wire.registration_response(driver.call(Caller::Node, call)?);
        }
        HEARTBEAT => {
            let mut call = wire.heartbeat(Message::decode(bytes).ok()?).ok()?;
            let id = ids.entry(call.node.to_string()).or_default();
            call.response_id = *id;
            let reply: HeartbeatReply = driver.call(Caller::Node, call)?;
            *id = wire.heartbeat_response(reply).response_id();
        }
        SUBMIT => {
            driver.call(
                user(),
                wire.submit_context(Message::decode(bytes).ok()?, owner("alice")).ok()?,
            )?;
        }
        REGISTER_MASTER => {
            let call = wire.register_master(Message::decode(bytes).ok()?).ok()?;
            wire.register_master_response(&*driver.call(master, call)?);
        }
        ALLOCATE => {
            let mut call = wire.allocate(Message::decode(bytes).ok()?).ok()?;
            let id = ids.entry(attempt.to_string()).or_default();
            call.response_id = *id;
            wire.allocate_response(&*driver.call(master, call)?);
            *id = next_response_id(*id);
        }
        FINISH_MASTER => {
            driver.call(master, wire.finish_master(Message::decode(bytes).ok()?).ok()?)?
        }
        _ => driver.wait(60_000),
    }
    Some(())
}

pub(super) fn application(number: i32) -> ApplicationId {
    ApplicationId { cluster_timestamp: START_MS, number }
}

fn container(number: i64) -> ContainerIdProto {
    ids::container_proto(application(1).attempt(1).container(number))
}

/// The first node's, with the first AM and one more container.
fn heartbeat(number: i64, state: ContainerStateProto) -> (u32, Vec<u8>) {
    let status = |number, state: ContainerStateProto| ContainerStatusProto {
        container_id: Some(container(number)),
        state: Some(state.into()),
        ..Default::default()
    };
    let node_status = Some(NodeStatusProto {
        node_id: Some(NodeIdProto::new("node", 1)),
        containers_statuses: vec![status(1, ContainerStateProto::CRunning), status(number, state)],
        ..Default::default()
    });
    (HEARTBEAT, NodeHeartbeatRequestProto { node_status, ..Default::default() }.encode_to_vec())
}

pub fn seeds() -> Vec<Vec<u8>> {
    let size = |memory_mb| Some(hadoop_proto::resource(memory_mb, 1));
    let register = |port| RegisterNodeManagerRequestProto {
        node_id: Some(NodeIdProto::new("node", port)),
        resource: Some(hadoop_proto::resource(8192, 8)),
        container_statuses: Vec::from_iter((port > 1).then(|| NmContainerStatusProto {
            container_id: Some(container(9)),
            container_state: Some(ContainerStateProto::CRunning.into()),
            resource: size(1024),
            allocation_tags: vec!["a".into()],
            ..Default::default()
        })),
        ..Default::default()
    };
    let submit = |number, tags: &[&str]| ApplicationSubmissionContextProto {
        application_id: Some(ids::application_proto(application(number))),
        queue: Some("default".into()),
        am_container_spec: Some(Default::default()),
        resource: size(1024),
        unmanaged_am: Some(number == 2),
        application_tags: tags.iter().map(|&tag| tag.into()).collect(),
        ..Default::default()
    };
    let ask = |priority, kind: ExecutionTypeProto| ResourceRequestProto {
        priority: Some(PriorityProto { priority: Some(priority) }),
        resource_name: Some("*".into()),
        capability: size(1024),
        num_containers: Some(2),
        execution_type_request: Some(ExecutionTypeRequestProto {
            execution_type: Some(kind.into()),
            enforce_execution_type: Some(true),
        }),
        ..Default::default()
    };
    let apart = SimplePlacementConstraintProto {
        scope: "node".into(),
        target_expressions: vec![PlacementConstraintTargetProto {
            target_type: placement_constraint_target_proto::TargetType::AllocationTag.into(),
            target_key: None,
            target_values: vec!["a".into()],
        }],
        min_cardinality: Some(0),
        max_cardinality: Some(0),
        ..Default::default()
    };
    let asks = AllocateRequestProto {
        ask: vec![
            ask(1, ExecutionTypeProto::Guaranteed),
            ask(2, ExecutionTypeProto::Opportunistic),
        ],
        scheduling_requests: vec![SchedulingRequestProto {
            allocation_request_id: Some(5),
            allocation_tags: vec!["a".into()],
            resource_sizing: Some(ResourceSizingProto {
                num_allocations: Some(2),
                resources: size(1024),
            }),
            placement_constraint: Some(PlacementConstraintProto {
                simple_constraint: Some(apart),
                composite_constraint: None,
            }),
            ..Default::default()
        }],
        ..Default::default()
    };
    let update = |number, kind: ContainerUpdateTypeProto| UpdateContainerRequestProto {
        container_version: 0,
        container_id: container(number),
        update_type: kind.into(),
        capability: size(2048),
        execution_type: Some(ExecutionTypeProto::Guaranteed.into()),
    };
    let changes = AllocateRequestProto {
        release: vec![container(3)],
        update_requests: (2..6)
            .zip(
                [
                    ContainerUpdateTypeProto::IncreaseResource,
                    ContainerUpdateTypeProto::PromoteExecutionType,
                ]
                .repeat(2),
            )
            .map(|(number, kind)| update(number, kind))
            .collect(),
        ..Default::default()
    };
    let story = |tags: &[&str]| {
        from_steps([
            (REGISTER_NODE, register(1).encode_to_vec()),
            (SUBMIT, submit(1, tags).encode_to_vec()),
            (SUBMIT, submit(2, tags).encode_to_vec()),
            heartbeat(1, ContainerStateProto::CRunning),
            (REGISTER_MASTER, Vec::new()),
            (REGISTER_MASTER + 3, Vec::new()),
            (ALLOCATE, asks.encode_to_vec()),
            (ALLOCATE + 3, asks.encode_to_vec()),
            (REGISTER_NODE, register(2).encode_to_vec()),
            heartbeat(2, ContainerStateProto::CRunning),
            (ALLOCATE, changes.encode_to_vec()),
            heartbeat(2, ContainerStateProto::CComplete),
            (ALLOCATE, Vec::new()),
            (FINISH_MASTER + 3, Vec::new()),
        ])
    };
    vec![story(&[]), story(&["gang"])]
}

#[cfg(test)]
mod tests {
    use ryarn_cluster::ListContainers;

    use super::*;

    fn containers(driver: &mut Driver) -> usize {
        let list = ListContainers { attempt: application(1).attempt(1), from: None };
        driver.call(user(), list).unwrap().rows.len()
    }

    #[test]
    fn a_seed_gets_containers_under_each_policy() {
        for policy in 0..2 {
            assert!(containers(&mut play(&seeds()[0], policy)) > 1);
        }
    }

    /// The audit after each call would find that the AM has been given part of its gang.
    #[test]
    fn a_node_cannot_start_a_member_that_its_am_has_not_been_given() {
        let story: Vec<_> = steps(&seeds()[1]).collect();
        let second_node = story.iter().rfind(|(kind, _)| *kind == REGISTER_NODE).unwrap().clone();
        // The gang needs two nodes, so it gets its members only after the AM's last call.
        let mut input: Vec<_> =
            story.into_iter().take_while(|(kind, _)| *kind != ALLOCATE + 3).collect();
        input.extend([(ALLOCATE, Vec::new()), second_node]);
        let running = |number| heartbeat(number, ContainerStateProto::CRunning);
        input.extend([1, 1, 1].into_iter().chain(2..8).map(running));
        assert!(containers(&mut play(&from_steps(input), 0)) > 1);
    }
}
