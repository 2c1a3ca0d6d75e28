//! The administrator, who labels the nodes, books room, refreshes the queues and watches the cluster.

use std::collections::VecDeque;
use std::sync::Arc;

use ryarn_cluster::*;
use ryarn_conf::Principal;

use super::network::Peer;
use super::{Answer, World};
use crate::{RESERVABLE, RESERVATION, Scenario};

const PAUSE_MS: u64 = 2000;
const BOOKING_ENDS_MS: u64 = 15_000;

pub(super) struct Admin {
    /// Each is made once the one before has succeeded.
    errands: VecDeque<Request>,
    pub wants_refresh: bool,
    /// Whether it last looked at the agreements. It looks at them and at the queues in turn.
    saw_agreements: bool,
}

impl Admin {
    pub fn new(scenario: &Scenario) -> Self {
        let labelled = scenario.nodes.iter().filter_map(|node| {
            Some((NodeId { host: node.host.clone(), port: 0 }, node.label.clone()?))
        });
        let mut errands = VecDeque::new();
        if !scenario.labels.is_empty() {
            errands.push_back(AddLabels { labels: scenario.labels.clone() }.into());
            errands.push_back(
                ReplaceLabels { nodes: labelled.collect(), fail_on_unknown_nodes: false }.into(),
            );
        }
        errands.extend(scenario.reservation.clone().map(|definition| {
            SubmitReservation { id: RESERVATION, queue: RESERVABLE.into(), definition }.into()
        }));
        Self { errands, wants_refresh: false, saw_agreements: false }
    }
}

impl World<'_> {
    pub(super) fn admin_acts(&mut self) {
        let request = self.admin.errands.pop_front().unwrap_or_else(|| {
            if !std::mem::take(&mut self.admin.wants_refresh) {
                let has_agreements = self.scenario.configurations[0].settings.sla.is_some();
                self.admin.saw_agreements ^= has_agreements;
                return match self.admin.saw_agreements {
                    true => GetAgreements::default().into(),
                    false => GetQueue { name: "root".into(), depth: 0 }.into(),
                };
            }
            let settings = &self.scenario.configurations[self.manager.configuration].settings;
            RefreshQueues { settings: Arc::clone(settings) }.into()
        });
        let user = Arc::new(Principal::new("admin", &[]));
        self.call(Peer::Admin, Caller::User { user, address: None }, request);
    }

    pub(super) fn admin_hears(&mut self, request: Request, answer: Answer) {
        match (request, answer) {
            // The nodes may not be there yet.
            (request @ Request::SubmitReservation(_), Err(CallError::InvalidChange(_))) => {
                self.admin.errands.extend((self.now_ms < BOOKING_ENDS_MS).then_some(request));
                return self.pause(Peer::Admin, PAUSE_MS);
            }
            // A queue that is in use cannot be removed.
            (_, Ok(_)) | (Request::RefreshQueues(_), Err(CallError::InvalidChange(_))) => {}
            (request, answer) => return self.fail(format!("{request:?} got {answer:?}")),
        }
        self.pause(Peer::Admin, if self.admin.errands.is_empty() { PAUSE_MS } else { 0 });
    }
}
