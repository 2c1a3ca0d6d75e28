//! What the recorded scenarios of placement cannot show: tags in tokens and reports, another
//! application's id as a namespace, the processor, whose pace on stock varies, and profiles.

use std::collections::BTreeSet;

use hadoop_proto::yarn::*;
use hadoop_proto::{Message, methods, resource};
use ryarn_peers::http::Http;
use ryarn_peers::pretend::{Master, Node, User, size};
use ryarn_rig::{Addresses, Setup, constraint, wait_until};

use crate::compare::{Transcript, compare};

const HANDLER: &str = "yarn.resourcemanager.placement-constraints.handler";
const PROFILES: &str = r#"{
    "note": "not a profile",
    "default": {"memory-mb": 2048, "vcores": 2},
    "large": {"memory-mb": "4096", "vcores": 4}
}"#;

/// Three nodes of 8 GB.
struct Site {
    addresses: Addresses,
    user: User,
    nodes: [Node; 3],
}

#[test]
fn tags_namespaces_and_profiles_are_the_same() {
    let configure = |setup: &mut Setup| {
        let yarn = &mut setup.conf.yarn;
        yarn.set(HANDLER, "scheduler").set("yarn.resourcemanager.resource-profiles.enabled", true);
        setup.conf.capacity.set("yarn.scheduler.capacity.maximum-am-resource-percent", 1);
        setup.conf.files.insert("resource-profiles.json".into(), PROFILES.into());
        setup.ready_when_listening.push(setup.addresses.web);
    };
    compare("placement-scheduler", configure, |addresses, transcript| {
        let mut site = Site::start(addresses);
        site.profiles(transcript);
        site.tags(transcript);
    });
}

#[test]
fn the_processor_places_adds_and_rejects_alike() {
    let configure = |setup: &mut Setup| {
        setup.conf.yarn.set(HANDLER, "placement-processor");
        let queue = |key: &str| format!("yarn.scheduler.capacity.root.{key}");
        (setup.conf.capacity.set(&queue("queues"), "default,other"))
            .set(&queue("default.capacity"), 50)
            .set(&queue("default.maximum-capacity"), 50)
            .set(&queue("other.capacity"), 50);
    };
    compare("placement-processor", configure, |addresses, transcript| {
        let mut site = Site::start(addresses);
        let master = &mut Master::connect(addresses, &site.user, &site.user.new_application());
        master.register_constraint("a", "notin,node,a").unwrap();
        site.user.observer.wait_for_application(
            &master.application.to_string(),
            YarnApplicationStateProto::Running,
        );
        let free = || request(2, 1, "b", "notin,node,nobody");
        for (case, requests) in [
            ("four apart on three nodes", vec![request(1, 4, "a", "notin,node,nobody")]),
            ("one key twice", vec![free(), free()]),
            ("near a tag that is not there", vec![request(3, 2, "c", "in,rack,nobody")]),
            ("more than the queue may hold", vec![request(4, 9, "d", "notin,node,nobody")]),
        ] {
            let (granted, rejected) = site.outcome(master, requests);
            let hosts: BTreeSet<_> = granted.iter().map(|it| &it.node_id).map(host).collect();
            let spread = if case.contains("apart") { hosts.len() } else { 0 };
            transcript
                .note(case, format!("{} granted, {spread} apart, {rejected:?}", granted.len()));
        }
    });
}

impl Site {
    fn start(addresses: Addresses) -> Self {
        let (user, mut nodes) =
            (User::connect(addresses), [1, 2, 3].map(|n| Node::new(addresses, n)));
        for node in &mut nodes {
            node.register();
            user.observer.wait_for_node(&node.id.to_string(), NodeStateProto::NsRunning);
        }
        Self { addresses, user, nodes }
    }

    fn profiles(&self, transcript: &mut Transcript) {
        let sizes = |profiles: ResourceProfilesProto| {
            let entries = profiles.resource_profiles_map.into_iter();
            BTreeSet::from_iter(entries.map(|it| (it.name, size(&Some(it.resources)))))
        };
        let all = self.user.rpc.call::<methods::GetResourceProfiles>(&Default::default());
        transcript.result("the profiles", all.map(|reply| sizes(reply.resource_profiles)));
        for name in ["large", "minimum", "note", ""] {
            let request = GetResourceProfileRequestProto { profile: name.into() };
            let one = self.user.rpc.call::<methods::GetResourceProfile>(&request);
            transcript.result(name, one.map(|reply| size(&Some(reply.resources))));
        }
        let master = Master::connect(self.addresses, &self.user, &self.user.new_application());
        let registered = master.register().map(|reply| reply.resource_profiles.map(sizes));
        transcript.result("the profiles at registration", registered);
        self.user.kill(master.application);
    }

    fn tags(&mut self, transcript: &mut Transcript) {
        let [first, second] = &mut [(); 2].map(|()| Master::registered(self.addresses, &self.user));
        let (granted, _) = self.outcome(first, vec![request(1, 1, "db", "notin,node,db")]);
        let (db, token) = (&granted[0], granted[0].container_token.clone().unwrap());
        let identifier = ContainerTokenIdentifierProto::decode(token.identifier).unwrap();
        transcript
            .note("tags", format!("{:?}", [&db.allocation_tags, &identifier.allocation_tags]));

        let beside = format!("in,node,app-id/{}/db", first.application);
        let (granted, _) = self.outcome(second, vec![request(1, 2, "web", &beside)]);
        let is_beside = granted.iter().all(|it| it.node_id == db.node_id);
        transcript.note("beside another application's tag", is_beside);

        let rest = Http::rest(self.addresses.web);
        let node = rest.json(&format!("/nodes/{}", db.node_id.clone().unwrap()));
        let tags = node["node"]["allocationTags"]["allocationTagInfo"].as_array().unwrap();
        let tags = BTreeSet::from_iter(tags.iter().map(ToString::to_string));
        transcript.note("the node's tags", format!("{tags:?}"));

        let waits = vec![request(2, 3, "cache", "in,node,nobody")];
        first.allocate(requesting(waits)).unwrap();
        let report = rest.json(&format!("/apps/{}", first.application));
        // Stock also lists the request that has been met.
        let mut all = report["app"]["resourceRequests"].as_array().unwrap().iter();
        let mut waiting = all.find(|it| it["numContainers"] == 3).unwrap().clone();
        waiting["capability"] = waiting["capability"]["memory"].take();
        transcript.note("the request that waits", waiting);

        let sizeless =
            SchedulingRequestProto { resource_sizing: None, ..request(3, 1, "a", "a=b") };
        transcript.outcome("no size", second.allocate(requesting(vec![sizeless])));
    }

    /// Calls until each container is granted or rejected. Gives the former, and of the latter how
    /// many there are for each reason, id and tags.
    fn outcome(
        &mut self,
        master: &mut Master,
        requests: Vec<SchedulingRequestProto>,
    ) -> (Vec<ContainerProto>, Vec<(String, usize)>) {
        let count =
            |it: &SchedulingRequestProto| it.resource_sizing.as_ref().unwrap().num_allocations();
        let wanted = requests.iter().map(count).sum::<i32>() as usize;
        let (mut call, mut granted, mut rejected) = (requesting(requests), Vec::new(), Vec::new());
        let poll = || {
            self.nodes.iter_mut().for_each(|node| drop(node.heartbeat()));
            let reply = master.allocate(std::mem::take(&mut call)).unwrap();
            granted.extend(reply.allocated_containers);
            for it in &reply.rejected_scheduling_requests {
                let (id, tags) = (it.request.allocation_request_id(), &it.request.allocation_tags);
                let words = format!("{:?} {id} {tags:?}", it.reason());
                rejected.extend(vec![words; count(&it.request) as usize]);
            }
            granted.len() + rejected.len()
        };
        wait_until("an outcome for each container", poll, |&known| known >= wanted);
        rejected.sort();
        (granted, rejected.chunk_by(String::eq).map(|it| (it[0].clone(), it.len())).collect())
    }
}

fn host(node: &Option<NodeIdProto>) -> &str {
    node.as_ref().unwrap().host()
}

/// For containers of 1 GB.
fn request(id: i64, count: i32, tag: &str, place: &str) -> SchedulingRequestProto {
    SchedulingRequestProto {
        allocation_request_id: Some(id),
        priority: Some(PriorityProto { priority: Some(1) }),
        execution_type: Some(ExecutionTypeRequestProto {
            execution_type: Some(ExecutionTypeProto::Guaranteed.into()),
            enforce_execution_type: Some(false),
        }),
        allocation_tags: vec![tag.to_owned()],
        resource_sizing: Some(ResourceSizingProto {
            num_allocations: Some(count),
            resources: Some(resource(1024, 1)),
        }),
        placement_constraint: Some(constraint(place).unwrap()),
    }
}

fn requesting(scheduling_requests: Vec<SchedulingRequestProto>) -> AllocateRequestProto {
    AllocateRequestProto { scheduling_requests, ..Default::default() }
}
