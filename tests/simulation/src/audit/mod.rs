//! The auditor. It knows the scenario and sees the traffic, and nothing of the core's own state.
//!
//! It errs on the side of the ResourceManager: where the traffic leaves it open whether a container
//! was still held or a node still counted, it assumes what makes the grant lawful.

mod agreements;
mod applications;
mod constraints;
mod gangs;
mod limits;
mod masters;
mod nodes;
mod resizing;

use std::collections::BTreeMap;
use std::sync::Arc;

use ryarn_cluster::{
    ApplicationId, AttemptId, CallError, Caller, ContainerId, Grant, HeartbeatReply, Reply,
    Request, Resource, Tags,
};
use ryarn_conf::Settings;
use ryarn_sla::{Account, Agreement, Booking};

use self::agreements::Tenure;
use self::applications::Application;
use self::gangs::Gangs;
use self::masters::{Attempt, Session};
use self::nodes::Node;
use self::resizing::Growth;
use crate::{Configuration, Job, Observer, START_MS, Scenario, Traffic};

type Verdict = Result<(), String>;

/// Checks the ResourceManager's promises. [`Auditor::conclude`] has the last word.
pub struct Auditor<'a> {
    scenario: &'a Scenario,
    now_ms: u64,
    applications: BTreeMap<ApplicationId, Application>,
    attempts: BTreeMap<AttemptId, Attempt>,
    /// Every container that was ever handed out.
    granted: BTreeMap<ContainerId, Granted>,
    gangs: BTreeMap<ApplicationId, Gangs>,
    /// Those of acknowledged applications, as they were last reported.
    agreements: BTreeMap<ApplicationId, Agreement>,
    accounts: Vec<Account>,
    term: Term,
    past_terms: Vec<Term>,
    /// When the labelling of the nodes was acknowledged.
    labelled_ms: Option<u64>,
    /// What the last report of the root queue showed to be in use or asked for.
    leftovers: Option<String>,
    tally: Tally,
}

/// How much a run has exercised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub calls: u64,
    pub grants: u64,
    pub crashes: u64,
    /// Containers that a node brought to a new activation.
    pub adoptions: u64,
    /// Those that AMs were told of.
    pub preemptions: u64,
    pub successes: u64,
    /// Those that were handed over.
    pub gangs: u64,
    pub gang_timeouts: u64,
    pub increases: u64,
    pub agreements_kept: u64,
}

struct Granted {
    node: usize,
    size: Resource,
    /// That of an increase that is not granted yet.
    asked_size: Option<Resource>,
    growth: Option<Growth>,
    tags: Option<Tags>,
    created_ms: u64,
    is_am: bool,
    first_seen_ms: Option<u64>,
    /// Whether something has happened that lets the ResourceManager end it.
    may_end: bool,
}

/// One activation of the ResourceManager.
#[derive(Default)]
struct Term {
    start_ms: u64,
    /// The indexes of the configurations that came into force, with the times.
    configurations: Vec<(u64, usize)>,
    /// By their index in the scenario.
    nodes: BTreeMap<usize, Node>,
    sessions: BTreeMap<AttemptId, Session>,
    held: BTreeMap<ContainerId, Held>,
    /// The nodes of AMs that carried on from the term before. Nothing is granted without them.
    awaited: Vec<usize>,
    /// When the agreements were last reported, and the bookings of those that ran.
    booked: (u64, BTreeMap<ApplicationId, Booking>),
    tenures: Vec<Tenure>,
}

/// A container that the term has granted or adopted.
struct Held {
    since_ms: u64,
    /// The last moment at which the ResourceManager is known to have counted it.
    until_ms: u64,
    is_adopted: bool,
}

impl Observer for Auditor<'_> {
    fn observe(&mut self, now_ms: u64, traffic: Traffic<'_>) -> Verdict {
        self.now_ms = now_ms;
        match traffic {
            Traffic::Started { configuration } => {
                self.term.start_ms = now_ms;
                self.term.configurations.push((now_ms, configuration));
            }
            Traffic::Crashed => {
                self.tally.crashes += 1;
                self.note_silences();
                self.past_terms.push(std::mem::take(&mut self.term));
            }
            Traffic::Asked { request } => self.application_asked(request),
            Traffic::Answered { caller, request, result } => {
                return self.answered(caller, request, result);
            }
            Traffic::Launch(launch) => return self.launched(launch),
            Traffic::LaunchFailed(attempt) => self.excuse_attempt(attempt),
            Traffic::Stop(_) => {}
        }
        Ok(())
    }
}

impl<'a> Auditor<'a> {
    /// One that has seen nothing yet.
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            now_ms: 0,
            applications: BTreeMap::new(),
            attempts: BTreeMap::new(),
            granted: BTreeMap::new(),
            gangs: BTreeMap::new(),
            agreements: BTreeMap::new(),
            accounts: Vec::new(),
            term: Term::default(),
            past_terms: Vec::new(),
            labelled_ms: None,
            leftovers: None,
            tally: Tally::default(),
        }
    }

    /// Checks what only the whole run shows: the limits, and that all was done and cleared away.
    pub fn conclude(mut self) -> Result<Tally, String> {
        for term in self.past_terms.iter().chain([&self.term]) {
            self.check_limits(term)?;
            self.check_tenures(term)?;
            self.check_apart(term)?;
        }
        self.check_jobs_ended()?;
        self.check_agreements_ended()?;
        self.check_nodes_clean()?;
        match self.leftovers {
            Some(leftovers) => Err(format!("every job has ended, but the cluster has {leftovers}")),
            None => Ok(self.tally),
        }
    }

    fn answered(
        &mut self,
        caller: &Caller,
        request: &Request,
        result: &Result<Reply, CallError>,
    ) -> Verdict {
        self.tally.calls += 1;
        match (request, result) {
            (Request::RegisterNode(call), Ok(_)) => self.node_registered(call),
            (Request::UnregisterNode(call), _) => self.node_dropped(&call.node),
            (Request::Heartbeat(beat), Ok(Reply::Heartbeat(reply))) => match reply {
                HeartbeatReply::Normal(reply) => return self.heartbeat(beat, reply),
                HeartbeatReply::Resync { .. } | HeartbeatReply::Shutdown { .. } => {
                    self.node_dropped(&beat.node)
                }
            },
            (Request::FindAmKey(call), Err(refusal)) => return self.token_refused(call, refusal),
            (Request::RefreshQueues(call), Ok(_)) => {
                let mut known = self.scenario.configurations.iter();
                let index = known.position(|known| Arc::ptr_eq(&known.settings, &call.settings));
                self.term.configurations.extend(index.map(|index| (self.now_ms, index)));
            }
            (Request::ReplaceLabels(_), Ok(_)) => _ = self.labelled_ms.get_or_insert(self.now_ms),
            (_, Ok(Reply::Agreements(Some(books)))) => return self.agreements_listed(books),
            (_, Ok(Reply::Queue(Some(root)))) => {
                let usage = &root.usage;
                let is_idle = *usage == Default::default() && root.apps.live == 0;
                self.leftovers = (!is_idle).then(|| format!("{:?} and {usage:?}", root.apps));
            }
            _ => {
                if let Caller::Master { attempt, .. } = *caller {
                    self.master_answered(attempt, request, result)?;
                }
                return self.application_answered(caller, request, result);
            }
        }
        Ok(())
    }

    /// Enters a container that is handed out for the first time.
    fn note_grant(&mut self, grant: &Grant, is_am: bool) -> Verdict {
        let (id, node, created_ms) =
            (grant.id, self.node_index(&grant.node.id), grant.created_ms - START_MS);
        let granted = Granted {
            node,
            size: grant.size,
            asked_size: None,
            growth: None,
            tags: grant.tags.clone(),
            created_ms,
            is_am,
            first_seen_ms: None,
            may_end: false,
        };
        if self.granted.insert(id, granted).is_some() {
            return Err(format!("{id} is granted twice"));
        }
        self.tally.grants += 1;
        let held = Held { since_ms: created_ms, until_ms: self.now_ms, is_adopted: false };
        self.term.held.insert(id, held);
        self.take_room(node, id)
    }

    /// Whether the ResourceManager has had a reason to end a container by itself.
    fn may_end(&self, id: ContainerId) -> bool {
        let Some(granted) = self.granted.get(&id) else { return false };
        let expiry_ms = granted.created_ms + self.settings().applications.container_expiry_ms;
        granted.may_end
            || granted.first_seen_ms.unwrap_or(self.now_ms) >= expiry_ms
            || self.is_silent(granted.node)
    }

    fn job_of(&self, id: ApplicationId) -> &'a Job {
        &self.scenario.jobs[self.applications[&id].job]
    }

    /// For what no refresh changes.
    fn site(&self) -> &'a Configuration {
        &self.scenario.configurations[0]
    }

    fn settings(&self) -> &'a Settings {
        &self.site().settings
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.grants += other.grants;
        self.crashes += other.crashes;
        self.adoptions += other.adoptions;
        self.preemptions += other.preemptions;
        self.successes += other.successes;
        self.increases += other.increases;
        self.gangs += other.gangs;
        self.gang_timeouts += other.gang_timeouts;
        self.agreements_kept += other.agreements_kept;
    }
}
