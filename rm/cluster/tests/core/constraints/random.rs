//! Seeded runs in which no grant may break its constraint. The judge here counts for itself, from
//! the reports.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;

use super::waiting::preempting;
use super::*;

const STEPS: usize = 120;
const HOSTS: [&str; 5] = ["n1", "n2", "n3", "n4", "n5"];
const TAGS: [&str; 3] = ["a", "b", "c"];
const VERSIONS: [&str; 2] = ["8", "21"];
/// Only the first two applications have it.
const APPLICATION_TAG: &str = "web";

struct Run {
    w: World,
    rng: Rng,
    ams: Vec<Am>,
    /// By request id.
    constraints: Vec<Constraint>,
    java: BTreeMap<String, &'static str>,
    live: Vec<Grant>,
    /// Those whose node may not have been told yet, so that they may or may not count.
    ended: Vec<Grant>,
    judged: usize,
}

#[test]
fn no_grant_breaks_its_constraint() {
    let seeds = std::env::var("RYARN_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    let [capacity, fair] = preempting(SCHEDULER);
    let late = [&capacity[..], &[AT_HEARTBEATS]].concat();
    let [batched, fair_batched] = preempting(PROCESSOR);
    for pairs in [capacity, late, fair, vec![SCHEDULER, FIFO], batched, fair_batched] {
        let judged: usize = (0..seeds).map(|seed| Run::new(&pairs, seed).finish()).sum();
        assert!(judged >= 10 * seeds as usize, "only {judged} grants under {pairs:?}");
    }
}

fn rack_of(host: &str) -> &'static str {
    if host < "n3" { "/r1" } else { "/r2" }
}

impl Run {
    fn new(pairs: Pairs, seed: u64) -> Self {
        println!("seed {seed} under {pairs:?}");
        let mut w = World::new(pairs);
        HOSTS.iter().for_each(|host| w.join(Node { rack: rack_of(host), ..Node::new(host, 4) }));
        let start = |(number, queue): (i32, &str)| {
            let tags = (number <= 2).then(|| APPLICATION_TAG.to_owned()).into_iter().collect();
            w.start(Submission { queue: queue.into(), tags, ..unmanaged(number) })
        };
        let ams = [(1, "default"), (2, "other"), (3, "default")].map(start).into();
        let (constraints, java, live, ended) = Default::default();
        Self { w, rng: Rng::with_seed(seed), ams, constraints, java, live, ended, judged: 0 }
    }

    /// How many grants were judged.
    fn finish(mut self) -> usize {
        for _ in 0..STEPS {
            self.step();
            self.judge();
        }
        self.judged
    }

    fn step(&mut self) {
        let (host, am) = (HOSTS[self.rng.usize(..HOSTS.len())], self.rng.usize(..self.ams.len()));
        match self.rng.u8(..20) {
            0..=4 => {
                let (id, constraint) = (self.constraints.len() as i64, self.constraint(2));
                self.constraints.push(constraint.clone());
                let request = request(id, self.rng.i32(1..4), self.tag(), constraint);
                let size = Resource::new(1024 * self.rng.i64(1..3), 1);
                self.call(am, requesting([SchedulingRequest { size, ..request }]));
            }
            5..=8 => {
                let own = self.live.iter().filter(|it| it.id.application() == self.ams[am].id());
                let releases = own.map(|it| it.id).filter(|_| self.rng.u8(..3) == 0).collect();
                self.call(am, Allocate { releases, ..Allocate::default() });
            }
            9 => {
                let version = VERSIONS[self.rng.usize(..2)];
                self.java.insert(host.into(), version);
                set_java(&mut self.w, host, version);
            }
            10 if self.rng.bool() => {
                self.w.unregister(host);
                self.w.join(Node { rack: rack_of(host), ..Node::new(host, 4) });
            }
            _ => {
                self.w.pass(1000);
                for host in HOSTS {
                    self.ended.retain(|it| it.node.id.host != host);
                    self.w.obey(host);
                    self.judge();
                }
            }
        }
    }

    fn call(&mut self, am: usize, call: Allocate) {
        for grant in &self.w.allocate(&mut self.ams[am], call).grants.containers {
            self.w.node(&grant.node.id.host).running.insert(grant.id);
        }
    }

    fn tag(&mut self) -> &'static str {
        TAGS[self.rng.usize(..TAGS.len())]
    }

    fn constraint(&mut self, depth: u8) -> Constraint {
        let scope = if self.rng.bool() { Scope::Node } else { Scope::Rack };
        let namespace = match self.rng.u8(..6) {
            0 => Namespace::Others,
            1 => Namespace::All,
            2 => Namespace::Application(application(self.rng.i32(1..4))),
            3 => Namespace::ApplicationTag(APPLICATION_TAG.into()),
            _ => Namespace::Own,
        };
        let two = |run: &mut Self| [run.constraint(depth - 1), run.constraint(depth - 1)];
        match self.rng.u8(..if depth == 0 { 5 } else { 7 }) {
            0 | 1 => between(scope, namespace, self.tag(), 0, 0),
            2 => between(scope, namespace, self.tag(), 1, u32::MAX),
            3 => between(scope, namespace, self.tag(), self.rng.u32(..3), self.rng.u32(2..4)),
            4 => java(VERSIONS[self.rng.usize(..2)], self.rng.bool()),
            5 => Constraint::all_of(two(self)),
            _ => Constraint::Or(two(self).into()),
        }
    }

    /// Finds the containers that are new since the last look, and an order in which each was right.
    fn judge(&mut self) {
        let mut now = Vec::new();
        for am in &self.ams {
            let page = self.w.call(ListContainers { attempt: am.attempt, from: None }).unwrap();
            now.push(VecDeque::from_iter(page.rows.iter().map(|row| row.container.clone())));
        }
        let gone = self.live.extract_if(.., |old| !now.iter().flatten().any(|it| it.id == old.id));
        self.ended.extend(gone);
        now.iter_mut().for_each(|own| own.retain(|it| self.live.iter().all(|old| old.id != it.id)));
        self.judged += now.iter().map(VecDeque::len).sum::<usize>();
        assert!(self.admits_in_some_order(&mut now), "{now:#?} beside {:#?}", self.live);
    }

    /// Each application's come in the order of their grants. They join the live ones.
    fn admits_in_some_order(&mut self, new: &mut [VecDeque<Grant>]) -> bool {
        for app in 0..new.len() {
            let Some(next) = new[app].pop_front() else { continue };
            if self.holds(&self.constraints[next.key.request_id as usize], &next) {
                self.live.push(next.clone());
                if self.admits_in_some_order(new) {
                    return true;
                }
                self.live.pop();
            }
            new[app].push_front(next);
        }
        new.iter().all(VecDeque::is_empty)
    }

    fn holds(&self, constraint: &Constraint, grant: &Grant) -> bool {
        match constraint {
            Constraint::And(parts) => parts.iter().all(|part| self.holds(part, grant)),
            Constraint::Or(parts) => parts.iter().any(|part| self.holds(part, grant)),
            Constraint::Attribute(test) => {
                let version = self.java.get(&grant.node.id.host);
                version.is_some_and(|it| test.values.contains(*it)) != test.is_negated
            }
            Constraint::Cardinality(bounds) => self.is_within(bounds, grant),
            Constraint::Partition(_) => unreachable!(),
        }
    }

    fn is_within(&self, bounds: &Cardinality, grant: &Grant) -> bool {
        let counts = |other: &&Grant| {
            let (own, its) = (grant.id.application(), other.id.application());
            !other.tags.as_ref().unwrap().is_disjoint(&bounds.tags)
                && match bounds.namespace {
                    Namespace::Own => its == own,
                    Namespace::Others => its != own,
                    Namespace::All => true,
                    Namespace::Application(id) => its == id,
                    Namespace::ApplicationTag(_) => its.number <= 2,
                }
        };
        let is_here = |other: &&Grant| match bounds.scope {
            Scope::Node => other.node.id == grant.node.id,
            Scope::Rack => rack_of(&other.node.id.host) == rack_of(&grant.node.id.host),
        };
        let here = |all: &[Grant]| all.iter().filter(counts).filter(is_here).count() as u32;
        let is_first = counts(&grant) && self.live.iter().filter(counts).all(|it| is_here(&it));
        here(&self.live) <= bounds.most
            && (here(&self.live) + here(&self.ended) >= bounds.least || is_first)
    }
}
