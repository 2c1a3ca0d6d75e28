//! What users ask about agreements.

use ryarn_conf::Principal;
use ryarn_sla::{
    Account, Agreement, AgreementReport, MachineReport, NodeTypeReport, Quote, Refusal,
};

use super::agreement_id;
use crate::{ApplicationId, Cluster};

/// What would be promised to an application with these tags. The answer is `None` if agreements
/// are not enabled.
#[derive(Clone, Debug)]
pub struct GetQuote {
    pub tags: Vec<String>,
}

/// The answer to [`GetQuote`].
pub type Verdict = Result<Quote, Refusal>;

/// The agreements, the plan and the costs. The answer is `None` if agreements are not enabled.
#[derive(Clone, Debug, Default)]
pub struct GetAgreements {
    /// Leaves out the agreements of other applications.
    pub only: Option<ApplicationId>,
}

/// The answer to [`GetAgreements`]. With ACLs on, only administrators get other users' agreements
/// and accounts.
#[derive(Clone, Debug)]
pub struct Agreements {
    pub now_ms: u64,
    /// The open ones by id, then the ended ones, latest first.
    pub agreements: Vec<AgreementReport>,
    pub plan: Vec<MachineReport>,
    pub accounts: Vec<Account>,
    pub node_types: Vec<NodeTypeReport>,
}

impl Cluster {
    pub(crate) fn quote(&mut self, call: &GetQuote) -> Option<Box<Verdict>> {
        let tags: Vec<_> = call.tags.iter().map(String::as_str).collect();
        self.drive_sla(|manager, now| Box::new(manager.quote(now, &tags)))
    }

    pub(crate) fn agreements(
        &self,
        user: &Principal,
        call: &GetAgreements,
    ) -> Option<Box<Agreements>> {
        let (manager, now_ms) = (&self.sla.as_ref()?.manager, self.clock.now.wall_ms);
        let security = &self.settings.security;
        let sees_all = !security.acls_enabled || security.admin_acl.allows(user);
        let may_see = |owner: &str| sees_all || owner == &*user.name;
        let wants = |agreement: &Agreement| {
            may_see(&agreement.user) && call.only.is_none_or(|id| agreement_id(id) == agreement.id)
        };
        Some(Box::new(Agreements {
            now_ms,
            agreements: manager.agreements(now_ms, wants),
            plan: manager.plan(now_ms),
            accounts: manager.accounts().filter(|it| may_see(&it.user)).cloned().collect(),
            node_types: manager.node_types(now_ms),
        }))
    }

    /// Agreements spend money and take nodes from others, so this holds even with ACLs off.
    pub(crate) fn check_sla_acl(&self, user: &Principal) -> Result<(), String> {
        match self.settings.sla.as_ref().is_none_or(|sla| sla.acl.allows(user)) {
            true => Ok(()),
            false => Err(format!("user {:?} may not make agreements (ryarn.sla.acl)", user.name)),
        }
    }
}
