//! When each token is renewed, replaced and cancelled. It is given what has happened and the time,
//! and gives back [`Step`]s; it has no clock or socket of its own.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use hadoop_proto::common::TokenProto;
use ryarn_cluster::ApplicationId;
use ryarn_conf::RenewalSettings;

use super::token::{Holdings, Token};

/// No token is renewed more often than this, whatever expiry its issuer gives.
const SHORTEST_PAUSE_MS: u64 = 1000;

/// Names a token for as long as some application has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TokenId(u64);

/// Something to do. `user` is whose share of the calls it takes.
pub enum Step {
    /// Then call [`Schedule::renewed`].
    Renew {
        id: TokenId,
        token: Arc<Token>,
        user: Arc<str>,
    },
    /// Get a token as a proxy for the user, then call [`Schedule::obtained`].
    Obtain {
        application: ApplicationId,
        user: Arc<str>,
    },
    Cancel {
        token: Arc<Token>,
        user: Arc<str>,
    },
    /// Whether a new application may enter its queue.
    Verdict(ApplicationId, Result<(), String>),
    /// What NodeManagers are to use for an application from now on.
    Publish(ApplicationId, Option<Arc<Token>>),
    /// It is of no more use, though an application has it.
    Lapse(Arc<Token>),
}

/// A call that did not succeed.
#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The issuer does not know the token, or does not let us.
    Refused,
    TimedOut,
    Other,
}

pub struct Schedule {
    settings: RenewalSettings,
    /// How long it takes until every node has what was published.
    handover_ms: u64,
    apps: BTreeMap<ApplicationId, App>,
    tokens: BTreeMap<TokenId, Tracked>,
    /// By the whole token: one that lacks the password must not pass for the real one.
    ids: HashMap<TokenProto, TokenId>,
    last_id: u64,
    timers: BTreeSet<(u64, Timer)>,
    steps: Vec<Step>,
}

struct App {
    user: Arc<str>,
    cancels: bool,
    tokens: BTreeSet<TokenId>,
    /// Until its verdict, the tokens that have yet to be renewed.
    awaited: Option<BTreeSet<TokenId>>,
    /// The last token that we got for it.
    obtained: Option<TokenId>,
    /// While we try to get one, how often that has failed.
    obtaining: Option<u32>,
    /// Whether nodes may still lack that token. An AM can be launched ahead of a heartbeat, and
    /// could then not be localized.
    is_handing_over: bool,
    /// Once it has ended, when it lets go of its tokens.
    release_ms: Option<u64>,
}

struct Tracked {
    token: Arc<Token>,
    /// This and `cancels` are the first application's, as in YARN.
    user: Arc<str>,
    cancels: bool,
    apps: BTreeSet<ApplicationId>,
    /// Known from its first renewal on, which also proves that its password is right.
    expiry_ms: Option<u64>,
    /// Those since the last success.
    failures: u32,
    /// Whether it is too near its end to be relied on.
    is_ending: bool,
    due_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Token(TokenId),
    Obtain(ApplicationId),
    HandedOver(ApplicationId),
    Release(ApplicationId),
}

impl Schedule {
    pub fn new(settings: RenewalSettings, handover_ms: u64) -> Self {
        Self {
            settings,
            handover_ms,
            apps: BTreeMap::new(),
            tokens: BTreeMap::new(),
            ids: HashMap::new(),
            last_id: 0,
            timers: BTreeSet::new(),
            steps: Vec::new(),
        }
    }

    /// Takes the steps so far, in order.
    pub fn steps(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    /// When [`Self::tick`] next has something to do.
    pub fn next_due_ms(&self) -> Option<u64> {
        self.timers.first().map(|&(due_ms, _)| due_ms)
    }

    /// Takes on an application. Only a new one gets a verdict.
    pub fn begin(
        &mut self,
        now_ms: u64,
        id: ApplicationId,
        user: Arc<str>,
        holdings: Holdings,
        is_new: bool,
    ) {
        // An id can be used again once the ResourceManager has forgotten it.
        self.release(id, true);
        let app = App {
            user,
            cancels: holdings.cancels || self.settings.always_cancels,
            tokens: BTreeSet::new(),
            awaited: is_new.then(BTreeSet::new),
            obtained: None,
            obtaining: None,
            is_handing_over: false,
            release_ms: None,
        };
        self.apps.insert(id, app);
        let mut needs_token = !holdings.has_hdfs_token;
        for token in holdings.tokens {
            if !is_new && token.max_ms <= now_ms {
                needs_token |= token.file_system.is_some();
                self.steps.push(Step::Lapse(token));
            } else {
                let token_id = self.attach(id, token);
                needs_token |= self.tokens[&token_id].is_ending;
            }
        }
        if needs_token {
            self.obtain(id);
        }
        self.accept_if_ready(id);
    }

    pub fn end(&mut self, now_ms: u64, id: ApplicationId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        app.awaited = None;
        let release_ms = now_ms + self.settings.cancel_delay_ms;
        if let Some(earlier_ms) = app.release_ms.replace(release_ms) {
            self.timers.remove(&(earlier_ms, Timer::Release(id)));
        }
        self.timers.insert((release_ms, Timer::Release(id)));
    }

    /// A node still needs the tokens of an application that has ended, for its logs.
    pub fn keep_alive(&mut self, now_ms: u64, id: ApplicationId) {
        if self.apps.get(&id).is_some_and(|app| app.release_ms.is_some()) {
            self.end(now_ms, id);
        }
    }

    pub fn tick(&mut self, now_ms: u64) {
        while let Some(&(due_ms, timer)) = self.timers.first()
            && due_ms <= now_ms
        {
            self.timers.pop_first();
            match timer {
                Timer::Token(id) => self.token_due(now_ms, id),
                Timer::Release(id) => self.release(id, true),
                Timer::HandedOver(id) => {
                    if let Some(app) = self.apps.get_mut(&id) {
                        app.is_handing_over = false;
                        self.accept_if_ready(id);
                    }
                }
                Timer::Obtain(application) => {
                    let app = self.apps.get(&application).filter(|app| app.obtaining.is_some());
                    let user = app.map(|app| Arc::clone(&app.user));
                    self.steps.extend(user.map(|user| Step::Obtain { application, user }));
                }
            }
        }
    }

    /// The issuer's answer: the token's new expiry.
    pub fn renewed(&mut self, now_ms: u64, id: TokenId, result: Result<u64, Failure>) {
        let Some(tracked) = self.tokens.get_mut(&id) else { return };
        let expiry_ms = match result {
            Ok(expiry_ms) => expiry_ms,
            Err(failure) => return self.renewal_failed(now_ms, id, &failure),
        };
        (tracked.expiry_ms, tracked.failures) = (Some(expiry_ms), 0);
        for application in tracked.apps.clone() {
            if let Some(awaited) = &mut self.app(application).awaited {
                awaited.remove(&id);
            }
            self.accept_if_ready(application);
        }
        let life_ms = expiry_ms.saturating_sub(now_ms);
        self.wake(id, now_ms + SHORTEST_PAUSE_MS.max(life_ms - life_ms / 10));
    }

    /// The NameNode's answer to [`Step::Obtain`]. One without Kerberos has no token to give.
    pub fn obtained(
        &mut self,
        now_ms: u64,
        id: ApplicationId,
        user: Arc<str>,
        result: Result<Option<Token>, Failure>,
    ) {
        let app = self.apps.get_mut(&id).filter(|app| app.user == user && app.obtaining.is_some());
        let Some(app) = app else {
            let unwanted = result.ok().flatten().map(Arc::new);
            return self.steps.extend(unwanted.map(|token| Step::Cancel { token, user }));
        };
        let failures = app.obtaining.take().unwrap_or(0) + 1;
        match result {
            Ok(token) => {
                if let Some(token) = token.map(Arc::new) {
                    if app.awaited.is_some() {
                        app.is_handing_over = true;
                        self.timers.insert((now_ms + self.handover_ms, Timer::HandedOver(id)));
                    }
                    self.steps.push(Step::Publish(id, Some(Arc::clone(&token))));
                    self.app(id).obtained = Some(self.attach(id, token));
                }
                self.accept_if_ready(id);
            }
            Err(failure)
                if app.awaited.is_some() && !is_excused(&self.settings, &failure, failures) =>
            {
                self.reject(
                    id,
                    format!("Failed to get an HDFS token for {user:?}: {}", failure.text),
                );
            }
            Err(_) => {
                app.obtaining = Some(failures);
                self.timers.insert((now_ms + self.settings.retry_interval_ms, Timer::Obtain(id)));
            }
        }
    }

    fn attach(&mut self, application: ApplicationId, token: Arc<Token>) -> TokenId {
        let app = self.apps.get_mut(&application).expect("it has begun");
        let id = *self.ids.entry(token.proto.clone()).or_insert_with(|| {
            self.last_id += 1;
            TokenId(self.last_id)
        });
        let tracked = self.tokens.entry(id).or_insert_with(|| {
            let user = Arc::clone(&app.user);
            self.steps.push(Step::Renew { id, token: Arc::clone(&token), user: Arc::clone(&user) });
            Tracked {
                token,
                user,
                cancels: app.cancels,
                apps: BTreeSet::new(),
                expiry_ms: None,
                failures: 0,
                is_ending: false,
                due_ms: 0,
            }
        });
        tracked.apps.insert(application);
        app.tokens.insert(id);
        if let (Some(awaited), None) = (&mut app.awaited, tracked.expiry_ms) {
            awaited.insert(id);
        }
        id
    }

    fn token_due(&mut self, now_ms: u64, id: TokenId) {
        let tracked = self.tokens.get_mut(&id).expect("a token takes its timer along");
        let (token, user) = (Arc::clone(&tracked.token), Arc::clone(&tracked.user));
        let end_ms = tracked.expiry_ms.unwrap_or(token.max_ms);
        let is_at_its_limit = tracked.expiry_ms.is_some_and(|ms| ms >= token.max_ms);
        let is_ending = token.max_ms.saturating_sub(tracked.expiry_ms.unwrap_or(now_ms))
            < self.settings.replace_within_ms.max(1);
        // We may only be late, and a NameNode renews an expired token that it still knows.
        let is_over = now_ms >= token.max_ms || now_ms >= end_ms && tracked.failures > 0;
        if is_ending && token.file_system.is_some() && !tracked.is_ending {
            tracked.is_ending = true;
            tracked.apps.clone().into_iter().for_each(|application| self.obtain(application));
        }
        // One that is replaced is still renewed, since containers that run have no other.
        if is_over {
            self.lapse(id);
        } else if is_at_its_limit {
            self.wake(id, token.max_ms);
        } else {
            self.steps.push(Step::Renew { id, token, user });
        }
    }

    fn renewal_failed(&mut self, now_ms: u64, id: TokenId, failure: &Failure) {
        let tracked = self.tokens.get_mut(&id).expect("the caller has found it");
        tracked.failures = tracked.failures.saturating_add(1);
        let expiry_ms = tracked.expiry_ms;
        if !is_excused(&self.settings, failure, tracked.failures) {
            self.reject_those_awaiting(id, &failure.text);
        }
        let interval_ms = self.settings.retry_interval_ms;
        match expiry_ms {
            Some(expiry_ms) => {
                let pause_ms = SHORTEST_PAUSE_MS.max(expiry_ms.saturating_sub(now_ms) / 2);
                self.wake(id, now_ms + pause_ms.min(interval_ms));
            }
            None if failure.kind == FailureKind::Refused => self.lapse(id),
            None => self.wake(id, now_ms + interval_ms),
        }
    }

    /// Gets a token for an application, unless it has a fresh one from us or we may not.
    fn obtain(&mut self, application: ApplicationId) {
        let app = self.apps.get_mut(&application).expect("it has begun");
        let last = app.obtained.and_then(|id| self.tokens.get(&id));
        let is_served = app.obtaining.is_some() || last.is_some_and(|last| !last.is_ending);
        if self.settings.new_tokens_from.is_some() && !is_served {
            app.obtaining = Some(0);
            self.steps.push(Step::Obtain { application, user: Arc::clone(&app.user) });
        }
    }

    fn accept_if_ready(&mut self, id: ApplicationId) {
        let app = self.app(id);
        let is_served = app.obtaining.is_none() && !app.is_handing_over;
        if is_served && app.awaited.take_if(|awaited| awaited.is_empty()).is_some() {
            self.steps.push(Step::Verdict(id, Ok(())));
        }
    }

    fn reject_those_awaiting(&mut self, id: TokenId, cause: &str) {
        let Some(Tracked { token, apps, .. }) = self.tokens.get(&id) else { return };
        let diagnostics = format!("Failed to renew token: {token}: {cause}");
        for application in apps.clone() {
            if self.app(application).awaited.as_ref().is_some_and(|ids| ids.contains(&id)) {
                self.reject(application, diagnostics.clone());
            }
        }
    }

    /// Its client may try again with the same tokens, so they are not cancelled.
    fn reject(&mut self, id: ApplicationId, diagnostics: String) {
        self.steps.push(Step::Verdict(id, Err(diagnostics)));
        self.release(id, false);
    }

    fn release(&mut self, application: ApplicationId, cancels_its_own: bool) {
        let Some(app) = self.apps.remove(&application) else { return };
        self.timers.remove(&(app.release_ms.unwrap_or(0), Timer::Release(application)));
        self.steps.extend(app.obtained.map(|_| Step::Publish(application, None)));
        for id in app.tokens {
            let tracked = self.tokens.get_mut(&id).expect("a lapsed token leaves its applications");
            tracked.apps.remove(&application);
            if !tracked.apps.is_empty() {
                continue;
            }
            // Cancelling takes no password, so anyone could have us cancel another's token by
            // naming it. Hence only those that have been renewed.
            let is_due = app.obtained == Some(id) || cancels_its_own && tracked.expiry_ms.is_some();
            if let Some(Tracked { token, user, cancels: true, .. }) = self.forget(id)
                && is_due
            {
                self.steps.push(Step::Cancel { token, user });
            }
        }
    }

    fn lapse(&mut self, id: TokenId) {
        self.reject_those_awaiting(id, "it has reached the end of its life");
        let Some(tracked) = self.forget(id) else { return };
        for application in tracked.apps {
            self.app(application).tokens.remove(&id);
        }
        self.steps.push(Step::Lapse(tracked.token));
    }

    fn forget(&mut self, id: TokenId) -> Option<Tracked> {
        let tracked = self.tokens.remove(&id)?;
        self.ids.remove(&tracked.token.proto);
        self.timers.remove(&(tracked.due_ms, Timer::Token(id)));
        Some(tracked)
    }

    fn wake(&mut self, id: TokenId, due_ms: u64) {
        if let Some(tracked) = self.tokens.get_mut(&id) {
            tracked.due_ms = due_ms;
            self.timers.insert((due_ms, Timer::Token(id)));
        }
    }

    fn app(&mut self, id: ApplicationId) -> &mut App {
        self.apps.get_mut(&id).expect("a released application leaves its tokens")
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.apps.is_empty() && self.tokens.is_empty() && self.ids.is_empty()
    }
}

/// Whether a new application goes on waiting after this many failures.
fn is_excused(settings: &RenewalSettings, failure: &Failure, failures: u32) -> bool {
    failure.kind == FailureKind::TimedOut && failures < settings.max_attempts
}
