//! What the application proxy asks.

use std::sync::Arc;

use crate::{ApplicationId, CallError, Cluster};

/// Where an application's own pages are. Anybody may ask: the AM decides who sees them.
#[derive(Clone, Copy, Debug)]
pub struct GetTracking {
    pub id: ApplicationId,
}

/// An application's own pages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracking {
    /// As its AM last gave it.
    pub url: Option<Arc<str>>,
    pub has_ended: bool,
}

impl Cluster {
    pub(super) fn tracking(&self, id: ApplicationId) -> Result<Tracking, CallError> {
        let application = self.apps.find(id)?;
        Ok(Tracking {
            url: application.attempts.last().and_then(|attempt| attempt.tracking_url.clone()),
            has_ended: application.outcome.is_some(),
        })
    }
}
