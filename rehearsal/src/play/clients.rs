//! Submitting applications, and following them to their ends.

use std::sync::Arc;

use anyhow::Result;
use ryarn_cluster::*;
use ryarn_conf::Principal;

use super::masters::Master;
use super::nodes::resource;
use super::{Step, World, millis};
use crate::report::RUNNING;
use crate::tally::QueueIndex;
use crate::{ApplicationResult, Outcome};

const NOT_DUE: &str = "the run ended before it was due";

/// What is known of an application that has been submitted.
pub struct Client {
    pub id: ApplicationId,
    /// Set once the ResourceManager has placed or rejected it.
    pub queue: QueueIndex,
    pub master: Option<Box<Master>>,
    /// The current attempt's AM container, and its node.
    pub am_container: Option<(u32, ContainerId)>,
    is_accepted: bool,
    submit_ms: u64,
    /// When it got its first container.
    start_ms: Option<u64>,
    end: Option<End>,
}

struct End {
    at_ms: u64,
    outcome: Outcome,
    reason: Option<String>,
}

/// The core numbers applications from 1, in the order of the script.
pub fn index(id: ApplicationId) -> usize {
    id.number as usize - 1
}

impl World<'_> {
    pub(super) fn plan_submission(&mut self) {
        if let Some(entry) = self.script.applications.get(self.clients.len()) {
            self.agenda.put(millis(entry.plan.start), Step::Submit);
        }
    }

    pub(super) fn submit(&mut self) -> Result<()> {
        let (entry, now_ms) = (&self.script.applications[self.clients.len()], self.manager.now_ms);
        let (plan, id) = (&entry.plan, self.manager.ask(GetNewApplication)?.id);
        self.clients.push(Client {
            id,
            queue: QueueIndex::ALL,
            master: None,
            am_container: None,
            is_accepted: false,
            submit_ms: now_ms,
            start_ms: None,
            end: None,
        });
        self.progress_ms = now_ms;
        self.plan_submission();
        let groups = self.settings.security.groups.static_overrides.get(&plan.user);
        let groups: Vec<_> = groups.into_iter().flatten().map(String::as_str).collect();
        let user = Arc::new(Principal::new(&plan.user, &groups));
        let submission = Submission {
            name: plan.name.clone(),
            priority: entry.priority,
            tags: plan.tags.iter().map(|tag| tag.to_lowercase()).collect(),
            label: entry.label.clone().filter(|_| self.settings.labels.enabled),
            ..ryarn_pretend::submission(id, &user, &plan.queue, plan.am_size.map(resource))
        };
        let submit = Submit { submission: submission.into(), context: Default::default() };
        if let Err(refusal) = self.manager.call(Caller::User { user, address: None }, submit) {
            self.application_changed(
                id,
                &plan.queue,
                ApplicationState::Failed,
                &refusal.to_string(),
            );
        }
        Ok(())
    }

    pub(super) fn application_changed(
        &mut self,
        id: ApplicationId,
        queue: &str,
        state: ApplicationState,
        diagnostics: &str,
    ) {
        let client = &mut self.clients[index(id)];
        if !client.is_accepted {
            client.queue = self.tally.queue(queue);
        }
        let outcome = match state {
            ApplicationState::NewSaving => return,
            ApplicationState::Accepted | ApplicationState::Running => {
                client.is_accepted = true;
                return;
            }
            ApplicationState::Finished => Outcome::Finished,
            _ if client.is_accepted => Outcome::Failed,
            _ => Outcome::Rejected,
        };
        self.end_application(id, outcome, diagnostics);
    }

    /// An AM whose call is refused gives up, and its client kills the application.
    pub(super) fn give_up(&mut self, id: ApplicationId, refusal: &CallError) {
        self.end_application(id, Outcome::Failed, &refusal.to_string());
        let killed = self.manager.ask(Kill { id, reason: String::new() });
        killed.expect("an application whose AM runs is known");
    }

    pub(super) fn got_container(&mut self, id: ApplicationId) {
        let (client, now_ms) = (&mut self.clients[index(id)], self.manager.now_ms);
        if client.start_ms.is_none() {
            (client.start_ms, self.progress_ms) = (Some(now_ms), now_ms);
            self.tally.started(client.queue, now_ms - client.submit_ms);
        }
    }

    /// What has become of every application of the script. Each is counted for its queue.
    pub(super) fn outcomes(&mut self) -> Result<Vec<ApplicationResult>> {
        let mut results = Vec::with_capacity(self.script.applications.len());
        for (index, entry) in self.script.applications.iter().enumerate() {
            let (plan, client) = (&entry.plan, self.clients.get(index));
            let end = client.and_then(|client| client.end.as_ref());
            let (outcome, reason) = match (client, end) {
                (_, Some(end)) => (end.outcome, end.reason.clone()),
                (None, _) => (Outcome::NotDue, Some(NOT_DUE.into())),
                (Some(client), None) => {
                    let why = self.manager.ask(InspectApplication { id: client.id })?.why;
                    (Outcome::Unfinished, Some(why.unwrap_or_else(|| RUNNING.into())))
                }
            };
            client.inspect(|client| self.tally.count(client.queue, outcome));
            let seconds = |ms: u64| ms as f64 / 1e3;
            results.push(ApplicationResult {
                name: plan.name.clone(),
                user: plan.user.clone(),
                queue: client.map_or(&*plan.queue, |it| self.tally.path(it.queue)).into(),
                submit_s: seconds(millis(plan.start)),
                start_s: client.and_then(|client| client.start_ms).map(seconds),
                end_s: end.map(|end| seconds(end.at_ms)),
                outcome,
                reason,
            });
        }
        Ok(results)
    }

    fn end_application(&mut self, id: ApplicationId, outcome: Outcome, diagnostics: &str) {
        let (client, now_ms) = (&mut self.clients[index(id)], self.manager.now_ms);
        if client.end.is_some() {
            return;
        }
        let reason = (outcome != Outcome::Finished).then(|| diagnostics.to_owned());
        client.end = Some(End { at_ms: now_ms, outcome, reason });
        if outcome == Outcome::Finished {
            self.tally.finished(client.queue, now_ms - client.submit_ms);
        }
        self.ended += 1;
        self.progress_ms = now_ms;
    }
}
