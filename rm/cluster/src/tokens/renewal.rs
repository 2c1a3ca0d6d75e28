//! In a secure cluster, an application enters its queue only once its tokens have been renewed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use ryarn_scheduler::Ending;

use crate::apps::Outcome;
use crate::{ApplicationId, CallError, Cluster, Effect, keep_end};

/// The queues' limits do not count these yet.
const MOST_WAITING_PER_USER: usize = 10_000;

/// What the renewer is told.
#[derive(Debug)]
pub enum RenewalWork {
    /// Renew an application's tokens from now on.
    Begin(TokenHolder),
    /// The application has ended.
    End(ApplicationId),
}

/// An application whose credentials may have tokens to renew.
pub struct TokenHolder {
    pub id: ApplicationId,
    pub user: Arc<str>,
    /// The submission, as the client encoded it.
    pub context: Bytes,
    /// If set, it waits for [`Event::TokensRenewed`](crate::Event). A recovered one does not.
    pub is_new: bool,
}

impl fmt::Debug for TokenHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenHolder").field("id", &self.id).finish_non_exhaustive()
    }
}

/// The applications that wait for the renewer, by user.
#[derive(Debug, Default)]
pub(crate) struct Renewals(BTreeMap<Arc<str>, BTreeSet<ApplicationId>>);

impl Renewals {
    fn remove(&mut self, user: &str, id: ApplicationId) -> bool {
        let Some(ids) = self.0.get_mut(user) else { return false };
        let was_waiting = ids.remove(&id);
        if ids.is_empty() {
            self.0.remove(user);
        }
        was_waiting
    }
}

impl Cluster {
    pub(crate) fn check_renewal_backlog(&self, user: &str) -> Result<(), CallError> {
        if self.renewals.0.get(user).is_some_and(|ids| ids.len() >= MOST_WAITING_PER_USER) {
            return Err(CallError::InvalidSubmission(format!(
                "{MOST_WAITING_PER_USER} applications of {user:?} wait for their delegation tokens \
                 to be renewed; try again later"
            )));
        }
        Ok(())
    }

    /// Takes a submission that has been stored on to its queue.
    pub(crate) fn renew_then_admit(&mut self, id: ApplicationId) {
        let application = &self.apps.all[&id];
        if self.settings.delegation.renewal.is_none() || application.outcome.is_some() {
            return self.admit(id);
        }
        self.renewals.0.entry(Arc::clone(&application.submission.user)).or_default().insert(id);
        self.begin_renewal(id, true);
    }

    pub(crate) fn begin_renewal(&mut self, id: ApplicationId, is_new: bool) {
        if self.settings.delegation.renewal.is_some() {
            let application = &self.apps.all[&id];
            let (user, context) =
                (Arc::clone(&application.submission.user), application.context.clone());
            let work = RenewalWork::Begin(TokenHolder { id, user, context, is_new });
            self.effects.push(Effect::Renewal(Box::new(work)));
        }
    }

    pub(crate) fn tokens_renewed(&mut self, id: ApplicationId, result: Result<(), String>) {
        // It may have been killed meanwhile.
        let Some(application) = self.apps.all.get(&id) else { return };
        if !self.renewals.remove(&application.submission.user, id) || application.outcome.is_some()
        {
            return;
        }
        let Err(cause) = result else { return self.admit(id) };
        let limit = self.settings.applications.diagnostics_limit_chars;
        let diagnostics = keep_end(&cause, limit).into();
        self.decide_outcome(id, Outcome { ending: Ending::Failed, diagnostics });
    }

    pub(crate) fn end_renewal(&mut self, id: ApplicationId) {
        if self.settings.delegation.renewal.is_some() {
            self.renewals.remove(&self.apps.all[&id].submission.user, id);
            self.effects.push(Effect::Renewal(Box::new(RenewalWork::End(id))));
        }
    }

    pub(crate) fn why_renewal_waits(&self, user: &str, id: ApplicationId) -> Option<&'static str> {
        self.renewals.0.get(user).filter(|ids| ids.contains(&id))?;
        Some(
            "The application waits: its delegation tokens are being renewed, and a NameNode has \
             not answered yet. See yarn.resourcemanager.delegation-token-renewer.thread-timeout.",
        )
    }

    pub(crate) fn audit_tokens(&self) -> Result<(), String> {
        let is_misplaced = |id: &&ApplicationId| {
            !self.apps.all.contains_key(id) || self.apps.live.contains_key(id)
        };
        match self.renewals.0.values().flatten().find(is_misplaced) {
            Some(id) => Err(format!("{id} waits for its tokens, but is gone or in its queue")),
            None => self.tokens.audit(),
        }
    }
}
