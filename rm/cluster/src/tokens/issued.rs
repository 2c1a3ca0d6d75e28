//! The ResourceManager's own delegation tokens. Their dates are wall time, since peers read them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ryarn_conf::Principal;

use crate::{
    CallError, CancelDelegationToken, Cluster, DelegationToken, GetDelegationToken, LiveToken,
    MasterKey, Record, Secret, SignableToken,
};

/// The most expired tokens that one tick removes.
const REMOVALS_PER_TICK: usize = 1000;

/// One write about delegation tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DelegationRecord {
    /// A master key, and when the last token that it can sign has ended.
    Key {
        key: MasterKey,
        expiry_ms: u64,
    },
    RemoveKey(i32),
    Token(LiveToken),
    RemoveToken(i32),
    LastNumber(i32),
}

#[derive(Debug, Default)]
pub(crate) struct IssuedTokens {
    /// By id, each with its expiry.
    keys: BTreeMap<i32, (MasterKey, u64)>,
    /// The key for new tokens, and until when it is that.
    signing: Option<(MasterKey, u64)>,
    by_number: BTreeMap<i32, LiveToken>,
    by_expiry: BTreeSet<(u64, i32)>,
    counts_by_owner: BTreeMap<Arc<str>, usize>,
    last_number: i32,
}

impl IssuedTokens {
    /// Takes up a record, be it a new one or one from the store.
    pub fn apply(&mut self, record: DelegationRecord) {
        match record {
            DelegationRecord::Key { key, expiry_ms } => {
                self.keys.insert(key.id, (key, expiry_ms));
            }
            DelegationRecord::RemoveKey(id) => drop(self.keys.remove(&id)),
            DelegationRecord::Token(live) => {
                let number = live.token.number;
                self.remove(number);
                *self.counts_by_owner.entry(Arc::clone(&live.token.owner)).or_default() += 1;
                self.by_expiry.insert((live.expiry_ms, number));
                self.by_number.insert(number, live);
            }
            DelegationRecord::RemoveToken(number) => self.remove(number),
            DelegationRecord::LastNumber(number) => self.last_number = number,
        }
    }

    pub fn audit(&self) -> Result<(), String> {
        let (mut expiries, mut counts) = (BTreeSet::new(), BTreeMap::new());
        for (&number, live) in &self.by_number {
            expiries.insert((live.expiry_ms, number));
            *counts.entry(Arc::clone(&live.token.owner)).or_default() += 1;
        }
        match expiries == self.by_expiry && counts == self.counts_by_owner {
            true => Ok(()),
            false => Err("the delegation tokens' expiries or owners are miscounted".into()),
        }
    }

    fn remove(&mut self, number: i32) {
        let Some(LiveToken { token, expiry_ms }) = self.by_number.remove(&number) else { return };
        self.by_expiry.remove(&(expiry_ms, number));
        match self.counts_by_owner.get_mut(&token.owner) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.counts_by_owner.remove(&token.owner)),
        }
    }

    fn find(&self, token: &DelegationToken) -> Result<&LiveToken, CallError> {
        let live = self.by_number.get(&token.number).filter(|live| *live.token == *token);
        live.ok_or_else(|| invalid(token, "is not known: it has expired or was cancelled"))
    }
}

impl Cluster {
    pub(crate) fn issue_token(
        &mut self,
        GetDelegationToken { owner, renewer, real_user, spare_key }: GetDelegationToken,
    ) -> Result<SignableToken, CallError> {
        self.check_token_limits(&owner)?;
        let key = self.signing_key(spare_key);
        let (settings, issue_ms) = (&self.settings.delegation, self.clock.now.wall_ms);
        let max_ms = issue_ms + settings.max_lifetime_ms;
        let number = next_free(self.tokens.last_number, &self.tokens.by_number);
        let token =
            DelegationToken { owner, renewer, real_user, issue_ms, max_ms, number, key_id: key.id };
        let expiry_ms = max_ms.min(issue_ms + settings.renew_interval_ms);
        let live = LiveToken { token: token.into(), expiry_ms };
        self.change_tokens(DelegationRecord::LastNumber(number));
        self.change_tokens(DelegationRecord::Token(live.clone()));
        Ok((live, key))
    }

    pub(crate) fn find_delegation_key(
        &self,
        token: &DelegationToken,
    ) -> Result<MasterKey, CallError> {
        if self.tokens.find(token)?.expiry_ms < self.clock.now.wall_ms {
            return Err(invalid(token, "has expired"));
        }
        let key = self.tokens.keys.get(&token.key_id).map(|&(key, _)| key);
        key.ok_or_else(|| invalid(token, "has an unknown key"))
    }

    /// Without a `user` it is the ResourceManager, which may renew whatever has a renewer.
    pub(crate) fn renew_token(
        &mut self,
        user: Option<&Principal>,
        token: Arc<DelegationToken>,
    ) -> Result<u64, CallError> {
        if token.renewer.is_empty() || user.is_some_and(|user| *user.name != token.renewer) {
            return Err(CallError::AccessDenied(format!(
                "{} is for its renewer to renew, which is {:?}",
                describe(&token),
                token.renewer
            )));
        }
        self.find_delegation_key(&token)?;
        let renewed_ms = self.clock.now.wall_ms + self.settings.delegation.renew_interval_ms;
        let expiry_ms = token.max_ms.min(renewed_ms);
        self.change_tokens(DelegationRecord::Token(LiveToken { token, expiry_ms }));
        Ok(expiry_ms)
    }

    /// Without a `user` it is the ResourceManager, which may cancel any.
    pub(crate) fn cancel_token(
        &mut self,
        user: Option<&Principal>,
        CancelDelegationToken { token, full_name }: &CancelDelegationToken,
    ) -> Result<(), CallError> {
        if user.is_some_and(|user| **full_name != *token.owner && *user.name != token.renewer) {
            return Err(CallError::AccessDenied(format!(
                "user {full_name:?} may not cancel {}: that is for its owner and its renewer",
                describe(token)
            )));
        }
        self.tokens.find(token)?;
        self.change_tokens(DelegationRecord::RemoveToken(token.number));
        Ok(())
    }

    pub(crate) fn remove_expired_tokens(&mut self) {
        let now_ms = self.clock.now.wall_ms;
        let expired = self.tokens.by_expiry.range(..(now_ms, i32::MIN)).take(REMOVALS_PER_TICK);
        let tokens = expired.map(|&(_, number)| DelegationRecord::RemoveToken(number));
        let keys = self.tokens.keys.iter().filter(|(_, (_, expiry_ms))| *expiry_ms < now_ms);
        let removals = tokens.chain(keys.map(|(&id, _)| DelegationRecord::RemoveKey(id)));
        for removal in removals.collect::<Vec<_>>() {
            self.change_tokens(removal);
        }
    }

    /// A key is made when a token needs one, so a cluster that issues none stores none.
    fn signing_key(&mut self, Secret(bytes): Secret) -> MasterKey {
        let (now_ms, tokens) = (self.clock.now.wall_ms, &self.tokens);
        // After the clock was set back, a key may have been removed before its time is over.
        if let Some((key, until_ms)) = tokens.signing
            && now_ms < until_ms
            && tokens.keys.contains_key(&key.id)
        {
            return key;
        }
        let last_id = tokens.keys.last_key_value().map_or(0, |(&id, _)| id);
        let key = MasterKey { id: next_free(last_id, &tokens.keys), bytes };
        let until_ms = now_ms + self.settings.delegation.key_update_ms;
        let expiry_ms = until_ms + self.settings.delegation.max_lifetime_ms;
        self.tokens.signing = Some((key, until_ms));
        self.change_tokens(DelegationRecord::Key { key, expiry_ms });
        key
    }

    fn check_token_limits(&self, owner: &str) -> Result<(), CallError> {
        let (settings, tokens) = (&self.settings.delegation, &self.tokens);
        let owned = tokens.counts_by_owner.get(owner).copied().unwrap_or(0);
        let fault = if tokens.by_number.len() >= settings.max_tokens {
            let most = settings.max_tokens;
            format!("there can be {most} delegation tokens (ryarn.delegation-tokens.max)")
        } else if owned >= settings.max_tokens_per_owner {
            format!(
                "user {owner:?} has {owned} delegation tokens, and can have no more \
                 (ryarn.delegation-tokens.max-per-owner)"
            )
        } else {
            return Ok(());
        };
        Err(CallError::InvalidChange(fault))
    }

    fn change_tokens(&mut self, record: DelegationRecord) {
        self.tokens.apply(record.clone());
        self.store(Record::Delegation(record));
    }
}

/// The first positive number after `last` that is not in use, going round at the end.
fn next_free<T>(last: i32, used: &BTreeMap<i32, T>) -> i32 {
    let mut numbers = (last.clamp(0, i32::MAX - 1) + 1..i32::MAX).chain(1..i32::MAX);
    numbers.find(|number| !used.contains_key(number)).expect("the limit on tokens leaves a number")
}

fn describe(token: &DelegationToken) -> String {
    format!("the delegation token {} of {:?}", token.number, token.owner)
}

fn invalid(token: &DelegationToken, fault: &str) -> CallError {
    CallError::InvalidToken(format!("{} {fault}", describe(token)))
}
