//! Seeded runs of random events, sensible and absurd, and what must hold in all of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use ryarn_conf::Settings;

use crate::harness::*;

const SEEDS: u64 = 3;
const STEPS: usize = 600;
const HOSTS: [&str; 4] = ["n1", "n2", "n3", "n4"];
const PLACES: [&str; 7] = ["n1", "n2", "n3", "n4", "/r1", "/r2", "*"];
const QUEUES: [&str; 7] =
    ["default", "default", "default", "other", "other", "root", "root.made.here"];

/// Each is run on top of [`COMMON`] and [`TWO_QUEUES`]. The flag says whether vcores are counted.
const CONFIGURATIONS: &[(&str, bool, Pairs)] = &[
    ("plain", false, &[]),
    ("heartbeats", false, &[AT_HEARTBEATS, ANY_NUMBER_OF_AMS]),
    ("dominant", true, &[DOMINANT, ANY_NUMBER_OF_AMS, ("root.default.user-limit-factor", "-1")]),
    (
        "shared",
        false,
        &[
            ANY_NUMBER_OF_AMS,
            ("root.default.ordering-policy", "fair"),
            ("yarn.resourcemanager.auto-update.containers", "true"),
            ("root.other.minimum-user-limit-percent", "30"),
            ("root.other.maximum-capacity", "60"),
        ],
    ),
    (
        "forgetful",
        false,
        &[
            ANY_NUMBER_OF_AMS,
            ("yarn.resourcemanager.max-completed-applications", "0"),
            ("yarn.resourcemanager.am-scheduling.node-blacklisting-enabled", "true"),
            ("yarn.resourcemanager.am-scheduling.node-blacklisting-disable-threshold", "0.8"),
        ],
    ),
    (
        "dynamic",
        false,
        &[
            ANY_NUMBER_OF_AMS,
            ("root.default.capacity", "1w"),
            ("root.other.capacity", "2w"),
            ("root.auto-queue-creation-v2.enabled", "true"),
            ("root.other.max-parallel-apps", "2"),
            ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
            (
                "yarn.resourcemanager.scheduler.monitor.policies",
                "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AutoCreatedQueueDeletionPolicy",
            ),
            ("yarn.scheduler.capacity.auto-queue-creation-v2.queue-expiration-time", "1"),
        ],
    ),
    ("fair", true, &[FAIR, (ALLOCATIONS, FAIR_QUEUES)]),
    (
        "fair at heartbeats",
        true,
        &[
            FAIR,
            AT_HEARTBEATS,
            ("yarn.scheduler.fair.assignmultiple", "true"),
            (ALLOCATIONS, FAIR_QUEUES),
        ],
    ),
    ("fifo", false, &[FIFO]),
    (
        "preempting",
        true,
        &[
            DOMINANT,
            ANY_NUMBER_OF_AMS,
            ("root.default.capacity", "10"),
            ("root.other.capacity", "90"),
            ("root.default.user-limit-factor", "-1"),
            ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
            ("yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval", "1"),
            ("yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "0"),
            (
                "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.enabled",
                "true",
            ),
        ],
    ),
    (
        "fair and preempting",
        true,
        &[
            FAIR,
            ("yarn.scheduler.fair.preemption", "true"),
            ("yarn.scheduler.fair.preemption.cluster-utilization-threshold", "0"),
            ("yarn.scheduler.fair.waitTimeBeforeKill", "0"),
            (ALLOCATIONS, FAIR_QUEUES),
        ],
    ),
];

const FAIR_QUEUES: &str = "
    <queue name='default'><schedulingPolicy>drf</schedulingPolicy><maxAMShare>-1</maxAMShare></queue>
    <queue name='other'>
      <minResources>4096 mb, 4 vcores</minResources><maxResources>75%</maxResources>
      <maxRunningApps>2</maxRunningApps>
    </queue>
    <defaultMinSharePreemptionTimeout>0</defaultMinSharePreemptionTimeout>
    <defaultFairSharePreemptionTimeout>0</defaultFairSharePreemptionTimeout>
    <user name='a'><maxRunningApps>3</maxRunningApps></user>
    <queuePlacementPolicy><rule name='specified'/><rule name='default'/></queuePlacementPolicy>";

const COMMON: Pairs = &[
    LABELS,
    OPPORTUNISTIC,
    NODE_EXPIRY_6S,
    AM_EXPIRY_6S,
    CONTAINER_EXPIRY_6S,
    ("yarn.log-aggregation-enable", "true"),
    ("yarn.resourcemanager.epoch", "1"),
    ("yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs", "20"),
    ("yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs", "20"),
];

/// `RYARN_SEEDS=1000` makes a longer search.
#[test]
fn the_core_stays_sound_whatever_happens() {
    let seeds = std::env::var("RYARN_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    for &(name, counts_vcores, pairs) in CONFIGURATIONS {
        let (mut granted, mut updated) = (0, 0);
        for seed in 0..seeds {
            println!("{name}, seed {seed}");
            let run = Run::new(seed, counts_vcores, pairs).play(STEPS);
            granted += run.containers.iter().filter(|it| it.version == 0).count() as u64;
            updated += run.containers.iter().filter(|it| it.version > 0).count() as u64;
        }
        assert!(granted > 10 * seeds, "{name} granted only {granted} containers");
        assert!(updated > seeds, "{name} updated only {updated} containers");
    }
}

#[test]
fn the_same_seed_gives_the_same_effects() {
    for &(name, counts_vcores, pairs) in CONFIGURATIONS {
        let digest = || {
            let mut run = Run::new(SEEDS, counts_vcores, pairs);
            run.w.digest = Some(Default::default());
            run.play(STEPS / 3).w.finish_digest().unwrap()
        };
        assert_eq!(digest(), digest(), "{name}");
    }
}

struct Run {
    w: World,
    settings: Arc<Settings>,
    rng: Rng,
    counts_vcores: bool,
    submitted: i32,
    ams: Vec<Am>,
    /// Every container that an AM or the launcher has been given.
    containers: Vec<Grant>,
    used: BTreeMap<String, Resource>,
}

impl Run {
    fn new(seed: u64, counts_vcores: bool, pairs: Pairs) -> Self {
        let pairs = [COMMON, TWO_QUEUES, pairs].concat();
        Self {
            w: World::with_nodes(&pairs, 2, 8),
            settings: settings(&pairs).into(),
            rng: Rng::with_seed(seed),
            counts_vcores,
            submitted: 0,
            ams: Vec::new(),
            containers: Vec::new(),
            used: BTreeMap::new(),
        }
    }

    fn play(mut self, steps: usize) -> Self {
        for _ in 0..steps {
            let may_adopt = self.step();
            self.check_nodes(may_adopt);
        }
        self.w.release_store();
        for number in 0..=self.submitted {
            self.w.send(user(OWNER), kill(application(number)));
        }
        // An AM that has unregistered cannot be killed, but it expires.
        self.w.pass(PAST_EXPIRY_MS);
        let root = self.w.queue("root");
        assert_eq!((root.usage, root.apps.live, root.asking_users), (Usage::default(), 0, 0));
        assert!(self.w.open_calls.is_empty(), "a call was never answered");
        self
    }

    /// Says whether containers may have been adopted, which no limit holds back.
    fn step(&mut self) -> bool {
        match self.rng.u8(..100) {
            0..25 => return self.heartbeat(),
            25..27 => self.upset_node(),
            27 => self.administer_nodes(),
            28..34 => self.submit(),
            34..44 => self.answer_launch(),
            44..69 => self.call_as_am(),
            69..81 => self.start_or_end_container(),
            81..83 => {
                let id = self.any_container().application();
                self.w.send(user(OWNER), kill(id));
            }
            83 => self.w.hold_store(),
            84..88 => self.w.release_store(),
            88..91 => self.w.confirm_write(),
            91..95 => self.w.pass(self.rng.u64(..2000)),
            95 => self.w.jump(self.rng.i64(-100_000..100_000)),
            96..98 => self.administer(),
            98 => self.administer_nodes(),
            _ => self.read_reports(),
        }
        false
    }

    /// A node may be over-committed because it shrank, but it may not then be given more.
    fn check_nodes(&mut self, may_adopt: bool) {
        for node in self.w.call(ListNodes::default()).unwrap().rows {
            let before =
                self.used.insert(node.address.id.host.clone(), node.used).unwrap_or_default();
            if node.state == NodeState::Decommissioning {
                assert!(node.used.fits_in(before) && node.hold.is_none(), "{node:?}");
            }
            let counted = if self.counts_vcores { 0..2 } else { 0..1 };
            for kind in counted.filter(|_| !may_adopt) {
                assert!(node.used[kind] <= node.capability[kind].max(before[kind]), "{node:?}");
            }
        }
    }

    fn heartbeat(&mut self) -> bool {
        let host = self.pick(&HOSTS);
        if !self.w.nodes.contains_key(host) {
            let running = (0..3).map(|_| self.any_container()).collect();
            self.w.nodes.insert(host.into(), Node { rack: "/r2", running, ..Node::new(host, 8) });
            drop(self.w.try_register(host));
            return true;
        }
        match self.w.try_beat(host) {
            None => {
                // A node that was refused at first is new.
                let is_new = !self.used.contains_key(host);
                return self.w.try_register(host).is_ok() && is_new;
            }
            Some(reply) => {
                for &id in reply.orders.iter().flat_map(|orders| &orders.kill_containers) {
                    self.w.node(host).end(id, 143);
                }
                self.w.node(host).is_healthy = true;
                let (length, wait_ms) = (self.rng.u32(..4), None);
                let queue = NodeQueue { length, capacity: 3, wait_ms, ..NodeQueue::default() };
                self.w.node(host).news.queue = Some(queue);
            }
        }
        false
    }

    fn upset_node(&mut self) {
        let (host, stray) = (self.pick(&HOSTS), self.any_container());
        let status = self.pick(&[LogStatus::Running, LogStatus::Succeeded, LogStatus::Failed]);
        let size = Resource::new(self.pick(&[1024, 5000, 16384, 65_536]), self.pick(&[4, 16]));
        let Some(node) = self.w.nodes.get_mut(host) else {
            return;
        };
        match self.rng.u8(..9) {
            0 => node.is_healthy = false,
            1 => node.response_id = self.rng.i32(..),
            2 => node.response_id = node.response_id.wrapping_sub(1),
            3 => node.running.clear(),
            4 => _ = node.running.insert(stray),
            5 => (0..2).for_each(|_| node.end(stray, 1)),
            6 => node.log_reports.push((stray.application(), status)),
            7 => {
                node.size = size;
                drop(self.w.try_register(host));
            }
            _ => {
                let node = node.id.clone();
                self.w.send(Caller::Node, UnregisterNode { node });
            }
        }
    }

    fn submit(&mut self) {
        self.submitted += i32::from(!self.one_in(10));
        let am_asks = match self.rng.u8(..8) {
            0..2 => None,
            2 => Some(self.asks()),
            _ => Some(vec![anywhere(1)]),
        };
        let owner = self.pick(&["a", "b", "c"]);
        let submission = Submission {
            user: owner.into(),
            owner: principal(owner),
            queue: self.pick(&QUEUES).into(),
            priority: self.one_in(3).then(|| self.rng.i32(..)),
            max_attempts: self.pick(&[None, None, Some(1), Some(u32::MAX)]),
            failure_window_ms: self.pick(&[None, Some(1), Some(u64::MAX)]),
            lifetime_ms: self.pick(&[None, None, None, Some(3000), Some(u64::MAX)]),
            keeps_containers: self.rng.bool(),
            am_asks,
            ..job(self.submitted)
        };
        if submission.is_unmanaged() {
            self.ams.push(Am::new(submission.id.attempt(1)));
        }
        self.w.send(user(&submission.user), submit(submission));
    }

    /// The AM may start, and the answer come, in either order or more than once.
    fn answer_launch(&mut self) {
        if !self.w.launches.is_empty() && !self.one_in(4) {
            let am = self.w.take_launch();
            self.containers.push(am.container().clone());
            self.w.node(&am.container().node.id.host).running.insert(am.container().id);
            self.ams.push(am);
        } else if let Some(am) = self.rng.choice(&self.ams) {
            self.w.answer_launch(am, if self.rng.u8(..4) == 0 { Err("refused") } else { Ok(()) });
        }
    }

    fn call_as_am(&mut self) {
        if self.ams.is_empty() {
            return;
        }
        let index = self.rng.usize(..self.ams.len());
        let mut am = self.ams.swap_remove(index);
        let mut call = asking(self.asks());
        match self.rng.u8(..30) {
            0 => _ = self.w.send(am.caller(), finish(FinalStatus::Succeeded)),
            1 => am.response_id = self.rng.i32(..),
            2 => _ = self.w.register_am(&am),
            3 => call.blacklist_additions.push(self.pick(&PLACES).into()),
            4 => call.blacklist_removals.push(self.pick(&PLACES).into()),
            5..8 => call.releases.push(self.any_container()),
            8..14 => call
                .releases
                .push(am.attempt.container(1 << ContainerId::EPOCH_SHIFT | self.rng.i64(2..9))),
            14..18 => call.opportunistic = std::mem::take(&mut call.asks),
            _ => {}
        }
        call.updates = (0..self.rng.u8(..4)).filter_map(|_| self.update_of(&am)).collect();
        match self.w.try_allocate(&mut am, call) {
            Ok(reply) => {
                assert!(Resource::ZERO.fits_in(reply.headroom), "{:?}", reply.headroom);
                self.containers.extend(reply.grants.containers.iter().cloned());
                for container in updated(&reply) {
                    let increases = &mut self.w.node(&container.node.id.host).news.increased;
                    increases.extend(self.rng.bool().then_some((container.id, container.size)));
                    self.containers.push(container);
                }
            }
            Err(CallError::NotRegistered(_)) => drop(self.w.register_am(&am).unwrap()),
            Err(CallError::WrongResponseId { expected, .. }) => am.response_id = expected,
            Err(CallError::AttemptOver(_)) if self.rng.bool() => return,
            Err(_) => {}
        }
        self.ams.push(am);
    }

    /// For one of the AM's latest containers, which may have ended or changed since.
    fn update_of(&mut self, am: &Am) -> Option<UpdateRequest> {
        let own = self.containers.iter().rev().filter(|it| it.id.application() == am.id());
        let container = own.take(self.rng.usize(1..5)).last()?.clone();
        Some(match self.rng.u8(..8) {
            0..2 => retype(&container),
            2 => UpdateRequest { id: self.any_container(), ..resize(&container, 2) },
            _ => resize(&container, self.pick(&[-1, 0, 1, 2, 3, 4, 8])),
        })
    }

    fn asks(&mut self) -> Vec<Ask> {
        let key = AskKey {
            priority: self.pick(&[0, 0, 1, i32::MIN, i32::MAX]),
            request_id: self.pick(&[-1, -1, i64::MAX]),
        };
        let row = |_| {
            let memory_mb = match self.one_in(20) {
                true => self.pick(&[-1, i64::MIN, i64::MAX, 8192]),
                false => self.pick(&[0, 1024, 1024, 2500]),
            };
            Ask {
                key,
                place: self.rng.bool().then(|| self.pick(&PLACES).into()),
                relax_locality: !self.one_in(6),
                label: self.one_in(30).then(|| "x".into()),
                ..sized(
                    Resource::new(memory_mb, self.rng.i64(0..4)),
                    self.pick(&[0, 1, 1, 2, 5, u32::MAX]),
                )
            }
        };
        (0..key.request_id.clamp(2, 4)).map(row).collect()
    }

    fn start_or_end_container(&mut self) {
        let exit_status = self.pick(&[0, 1, exit_status::PREEMPTED, i32::MIN]);
        let Some(container) =
            self.rng.choice(&self.containers[self.containers.len().saturating_sub(12)..])
        else {
            return;
        };
        let node = self.w.node(&container.node.id.host);
        if !node.running.insert(container.id) {
            node.end(container.id, exit_status);
        }
    }

    fn administer(&mut self) {
        let id = self.any_container().application();
        let request: Request = match self.rng.u8(..8) {
            0..3 => Move { id, queue: self.pick(&QUEUES).into() }.into(),
            3 => SetPriority { id, priority: self.rng.i32(..) }.into(),
            4 => AddLabels {
                labels: vec![Label { name: "x".into(), is_exclusive: self.rng.bool() }],
            }
            .into(),
            5 => RemoveLabels { names: vec!["x".into()] }.into(),
            6 => {
                let node = Node::new(self.pick(&HOSTS), 8).id;
                ReplaceLabels {
                    nodes: vec![(node, self.pick(&["x", ""]).into())],
                    fail_on_unknown_nodes: false,
                }
                .into()
            }
            _ => RefreshQueues { settings: Arc::clone(&self.settings) }.into(),
        };
        self.w.send(user(OWNER), request);
    }

    fn administer_nodes(&mut self) {
        let (host, id) = (self.pick(&HOSTS), self.any_container());
        let request: Request = match self.rng.u8(..12) {
            0..3 => RefreshNodes {
                exclude: [(host.into(), self.pick(&[None, None, Some(1)]))].into(),
                drain_timeout_s: self.pick(&[None, Some(-1), Some(-1), Some(0), Some(i32::MAX)]),
                ..RefreshNodes::default()
            }
            .into(),
            3..6 => RefreshNodes::default().into(),
            6 => EndDraining.into(),
            7..10 => {
                let node = Node::new(host, self.pick(&[0, 1, 3, 8, 16]));
                let overcommit_timeout_ms = self.pick(&[None, Some(0), Some(1500), Some(u64::MAX)]);
                let resize = NodeResize { node: node.id, total: node.size, overcommit_timeout_ms };
                UpdateNodeResource { nodes: vec![resize] }.into()
            }
            10 => SignalContainer { id, signal: Signal::ThreadDump }.into(),
            _ => FailAttempt { id: id.attempt() }.into(),
        };
        self.w.send(user(OWNER), request);
    }

    fn read_reports(&mut self) {
        let id = self.any_container();
        let from = self.pick(&[None, Some(3), Some(usize::MAX)]);
        self.w.send(user(OWNER), GetContainer { id });
        self.w.send(user(OWNER), ListContainers { attempt: id.attempt(), from });
        self.w.send(user(OWNER), ListAttempts { application: id.application() });
        self.w.send(user(OWNER), ListApplications::default());
        self.w.send(user(OWNER), GetQueue { name: "root".into(), depth: usize::MAX });
    }

    /// One that is live, has ended, is yet to be granted, or never will be.
    fn any_container(&mut self) -> ContainerId {
        let application = application(self.submitted - self.rng.i32(0..6));
        let epoch = self.pick(&[0, 1, 1, -1]);
        let attempt = application.attempt(self.pick(&[1, 1, 1, 2, i32::MIN]));
        attempt.container(epoch << ContainerId::EPOCH_SHIFT | self.rng.i64(1..5))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, cases: u8) -> bool {
        self.rng.u8(..cases) == 0
    }
}
