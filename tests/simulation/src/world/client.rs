//! The clients, which submit a job each and follow it for the rest of the run.

use std::sync::Arc;

use ryarn_cluster::*;
use ryarn_conf::Principal;

use super::network::Peer;
use super::{Answer, World};
use crate::{Change, Job, RESERVATION};

const POLL_MS: u64 = 2000;
const POLL_ENDED_MS: u64 = 10_000;

pub(super) struct Client {
    pub id: Option<ApplicationId>,
    /// For each group, the tasks that have yet to succeed. A new attempt carries on from here.
    pub tasks_left: Vec<u32>,
    is_submitted: bool,
    change: Option<(u64, Change)>,
    has_started_am: bool,
    has_ended: bool,
}

impl Client {
    pub fn new(job: &Job) -> Self {
        Self {
            id: None,
            tasks_left: job.tasks.iter().map(|tasks| tasks.count).collect(),
            is_submitted: false,
            change: job.change.clone(),
            has_started_am: false,
            has_ended: false,
        }
    }
}

impl World<'_> {
    pub(super) fn client_acts(&mut self, index: usize) {
        let (job, client) = (&self.scenario.jobs[index], &mut self.clients[index]);
        let user = Arc::new(Principal::new(&job.user, &[]));
        let request: Request = match client.id {
            None => GetNewApplication.into(),
            Some(id) if !client.is_submitted => submit(id, index, job, &user).into(),
            Some(id) => match client.change.take_if(|(at_ms, _)| *at_ms <= self.now_ms) {
                Some((_, Change::Kill)) => Kill { id, reason: String::new() }.into(),
                Some((_, Change::Move(queue))) => Move { id, queue }.into(),
                Some((_, Change::Priority(priority))) => SetPriority { id, priority }.into(),
                None => GetApplication { id }.into(),
            },
        };
        self.call(Peer::Client(index), Caller::User { user, address: None }, request);
    }

    pub(super) fn client_hears(&mut self, index: usize, request: Request, answer: Answer) {
        let client = &mut self.clients[index];
        let pause_ms = match (request, answer) {
            (_, Ok(Reply::NewApplication(new))) => {
                client.id = Some(new.id);
                0
            }
            (Request::Submit(_), Ok(_)) => {
                client.is_submitted = true;
                0
            }
            (_, Ok(Reply::Application(report))) => self.follow(index, &report),
            (_, Ok(_) | Err(CallError::StoreUnavailable { .. } | CallError::InvalidChange(_))) => {
                POLL_MS
            }
            (request, answer) => return self.fail(format!("{request:?} got {answer:?}")),
        };
        self.pause(Peer::Client(index), pause_ms);
    }

    /// Gives the time until the next report.
    fn follow(&mut self, index: usize, report: &ApplicationReport) -> u64 {
        let client = &mut self.clients[index];
        if report.state >= ApplicationState::Finished {
            self.jobs_ended += usize::from(!std::mem::replace(&mut client.has_ended, true));
            return POLL_ENDED_MS;
        }
        if let (Some(key), Some(attempt)) = (report.am_rm_key, &report.attempt)
            && !std::mem::replace(&mut client.has_started_am, true)
        {
            self.start_master(attempt.id, key.id, None);
        }
        POLL_MS
    }
}

/// The application is named by its job's index.
fn submit(id: ApplicationId, index: usize, job: &Job, owner: &Arc<Principal>) -> Submit {
    let submission = Submission {
        name: index.to_string(),
        priority: Some(job.priority),
        tags: tags(job).collect(),
        max_attempts: Some(job.max_attempts),
        keeps_containers: job.keeps_containers,
        lifetime_ms: job.lifetime_ms,
        reservation: job.is_in_reservation.then_some(RESERVATION),
        ..ryarn_pretend::submission(id, owner, &job.queue, job.am_size)
    };
    Submit { submission: submission.into(), context: Default::default() }
}

fn tags(job: &Job) -> impl Iterator<Item = String> {
    let mut tags = Vec::new();
    if let Some(gang) = job.gang {
        tags.push(format!("gang.timeout={}ms", gang.timeout_ms));
        tags.extend(gang.size.map(|size| format!("gang={size}")));
    }
    if let Some(terms) = job.agreement {
        tags.push(format!("sla.kind={}", if terms.is_wide { "wide" } else { "narrow" }));
        tags.push(format!("sla.deadline={}s", terms.deadline_ms / 1000));
        tags.extend(terms.budget_micros.map(|it| format!("sla.budget={}", it as f64 / 1e6)));
    }
    tags.into_iter()
}
