//! The promises to gangs: an AM gets all of one or nothing, and one that can fit starts.

use std::collections::BTreeSet;

use ryarn_cluster::{Allocate, Allocation, ApplicationReport, AskKey, AttemptId, ContainerId};

use super::{Auditor, Verdict};

/// The words by which diagnostics tell of a timeout.
const TIMED_OUT: &str = "did not start within";

/// What the auditor knows of one application's gangs, over all terms.
#[derive(Default)]
pub(super) struct Gangs {
    /// The containers that an AM has been given, and whose end none has been told of.
    live: BTreeSet<ContainerId>,
    ended: BTreeSet<ContainerId>,
    /// The attempts that have been given any.
    served: BTreeSet<AttemptId>,
    first_asked_ms: Option<u64>,
}

/// For each key, the fewest containers that an attempt can still be due.
pub(super) type Wanted = std::collections::BTreeMap<AskKey, usize>;

impl Auditor<'_> {
    pub(super) fn check_gang(
        &mut self,
        id: AttemptId,
        call: &Allocate,
        reply: &Allocation,
    ) -> Verdict {
        let job = self.job_of(id.application);
        let Some(gang) = job.gang else { return Ok(()) };
        let known = self.gangs.entry(id.application).or_default();
        let wanted = &mut self.term.sessions.entry(id).or_default().least_wanted;
        for ask in call.asks.iter().filter(|ask| ask.place.is_none()) {
            wanted.insert(ask.key, ask.count as usize);
            known.first_asked_ms.get_or_insert(self.now_ms);
        }
        let (asked, granted) = (wanted.values().sum::<usize>(), &reply.grants.containers);
        let is_first = !job.keeps_containers && !known.served.contains(&id);
        let size = match gang.size.map(|size| size as usize) {
            Some(size) if is_first => size,
            size => size.map_or(asked, |size| size.min(asked)),
        };
        let holds_some = known.live.iter().any(|it| job.keeps_containers || it.attempt() == id);
        if !holds_some && !granted.is_empty() {
            if granted.len() < size {
                return Err(format!("{id} is given {} of its gang of {size}", granted.len()));
            }
            self.tally.gangs += 1;
        }
        for grant in granted {
            wanted.entry(grant.key).and_modify(|count| *count = count.saturating_sub(1));
            known.live.insert(grant.id);
            known.served.insert(id);
        }
        known.ended.extend(reply.completed.iter().filter_map(|end| known.live.take(&end.id)));
        Ok(())
    }

    /// A container that was lost with its node can be adopted after a restart, and is then held.
    pub(super) fn note_held_again(&mut self, id: ContainerId) {
        let known = self.gangs.get_mut(&id.application());
        // One that was never given to the AM, such as the AM's own, does not count.
        if let Some(known) = known.filter(|known| known.ended.contains(&id)) {
            known.live.insert(id);
        }
    }

    /// Whether a failed application has timed out, which it may only if its time is up.
    pub(super) fn check_timeout(&mut self, report: &ApplicationReport) -> Result<bool, String> {
        let id = report.submission.id;
        if !report.diagnostics.contains(TIMED_OUT) {
            return Ok(false);
        }
        let asked_ms = self.gangs.get(&id).and_then(|known| known.first_asked_ms);
        let fault = match self.job_of(id).gang.zip(asked_ms) {
            None => "has asked for no gang",
            Some((gang, _)) if gang.can_fit => "could have fitted",
            Some((gang, asked_ms)) if self.now_ms < asked_ms + gang.timeout_ms => "had time left",
            Some(_) => {
                self.tally.gang_timeouts += 1;
                return Ok(true);
            }
        };
        Err(format!("{id} has timed out, but {fault}: {}", report.diagnostics))
    }

    /// Whether an attempt's AM may have been in the way of another gang.
    pub(super) fn may_block_a_gang(&self, id: AttemptId) -> bool {
        let gangs = self.scenario.jobs.iter().filter(|job| job.gang.is_some());
        self.job_of(id.application).gang.is_some() && gangs.count() > 1
    }
}
