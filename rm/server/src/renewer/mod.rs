//! Keeps applications' delegation tokens alive, and cancels them in the end.
//!
//! [`Schedule`] decides, and this module carries its steps out. It has a thread of its own, so that
//! credentials, Kerberos and name look-ups cost the loop nothing. The thread ends with the loop,
//! and the calls under way with it: a standby neither renews nor cancels.

mod name_nodes;
mod nodes;
mod schedule;
#[cfg(test)]
mod tests;
mod token;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use ryarn_cluster::{ApplicationId, Caller, Event, RenewalWork, TokenHolder};
use ryarn_conf::{FileSystem, HdfsKeys};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tracing::{info, warn};

use self::name_nodes::NameNodes;
pub use self::nodes::NodeTokens;
use self::nodes::SystemCredentials;
use self::schedule::{Failure, FailureKind, Schedule, Step, TokenId};
use self::token::{Holdings, Token};
use crate::core_loop::{Answers, CoreLoop};
use crate::system::wall_ms;
use crate::{ServerError, Serving, TokenError, Users};

/// The wall clock may be set meanwhile.
const LONGEST_SLEEP_MS: u64 = 10_000;
/// Beyond this many, nodes' requests to keep tokens alive are dropped.
const WAITING_KEEP_ALIVES: usize = 65_536;

/// The way into the renewer. Each message is about one application, which bounds them.
pub type Renewer = mpsc::UnboundedSender<RenewalWork>;

struct Thread {
    schedule: Schedule,
    hdfs: HdfsKeys,
    issuers: Arc<Issuers>,
    calls: JoinSet<Outcome>,
    credentials: watch::Sender<SystemCredentials>,
    answers: Answers,
}

struct Issuers {
    own: crate::DelegationTokens,
    own_name: String,
    name_nodes: NameNodes,
    new_tokens_from: Option<FileSystem>,
}

/// What became of a call.
#[expect(clippy::large_enum_variant, reason = "each lives for a moment")]
enum Outcome {
    Renewed(TokenId, Result<u64, Failure>),
    Obtained(ApplicationId, Arc<str>, Result<Option<Token>, Failure>),
    Cancelled,
}

/// Gives the loop a renewer, if the cluster is secure.
pub fn start(
    core_loop: &mut CoreLoop,
    Serving { core, wire, tokens, .. }: &Serving,
    users: &Users,
) -> Result<Option<NodeTokens>, ServerError> {
    let (Some(settings), Some(initiator)) =
        (&wire.settings.delegation.renewal, users.login.initiator())
    else {
        return Ok(None);
    };
    let (options, use_ip) = (users.login.client_options(), wire.settings.tokens.service_use_ip);
    let issuers = Issuers {
        own: tokens.clone(),
        own_name: initiator.principal().to_owned(),
        name_nodes: NameNodes::new(core.clone(), initiator.clone(), options, settings, use_ip),
        new_tokens_from: settings.new_tokens_from.clone(),
    };
    let (renewer, work) = mpsc::unbounded_channel();
    let (keep_alive, keep_alives) = mpsc::channel(WAITING_KEEP_ALIVES);
    let (publisher, credentials) = watch::channel(SystemCredentials::new(wire.rm_identifier));
    let thread = Thread {
        schedule: Schedule::new(settings.clone(), 2 * wire.settings.nodes.heartbeat_interval_ms),
        hdfs: settings.hdfs.clone(),
        issuers: Arc::new(issuers),
        calls: JoinSet::new(),
        credentials: publisher,
        answers: core_loop.connect_renewer(renewer),
    };
    let run = move || {
        let answers = thread.answers.clone();
        // Without a renewer no application would start, so the term ends with it.
        let _on_exit = OnExit(answers.clone());
        match crate::runtime(&mut tokio::runtime::Builder::new_current_thread()) {
            Ok(runtime) => {
                runtime.block_on(thread.run(work, keep_alives));
                runtime.shutdown_background();
            }
            Err(error) => drop(answers.send(Err(error))),
        }
    };
    std::thread::Builder::new().name("renewer".into()).spawn(run).map_err(ServerError::Thread)?;
    Ok(Some(NodeTokens { credentials, keep_alive }))
}

/// Tells the loop, if that is still there, that the renewer is not.
struct OnExit(Answers);

impl Drop for OnExit {
    fn drop(&mut self) {
        let _ = self.0.send(Err(ServerError::Crashed));
    }
}

impl Thread {
    async fn run(
        mut self,
        mut work: mpsc::UnboundedReceiver<RenewalWork>,
        mut keep_alives: mpsc::Receiver<ApplicationId>,
    ) {
        while !work.is_closed() {
            self.schedule.tick(wall_ms());
            self.schedule.steps().into_iter().for_each(|step| self.carry_out(step));
            let due_ms = self.schedule.next_due_ms().unwrap_or(u64::MAX);
            let sleep_ms = due_ms.saturating_sub(wall_ms()).min(LONGEST_SLEEP_MS);
            tokio::select! {
                work = work.recv() => match work {
                    Some(RenewalWork::Begin(holder)) => self.begin(holder),
                    Some(RenewalWork::End(id)) => self.schedule.end(wall_ms(), id),
                    None => {}
                },
                Some(outcome) = self.calls.join_next() => match outcome {
                    Ok(Outcome::Renewed(id, result)) => self.schedule.renewed(wall_ms(), id, result),
                    Ok(Outcome::Obtained(id, user, result)) => {
                        self.schedule.obtained(wall_ms(), id, user, result);
                    }
                    Ok(Outcome::Cancelled) => {}
                    Err(_) => return,
                },
                Some(id) = keep_alives.recv() => self.schedule.keep_alive(wall_ms(), id),
                () = tokio::time::sleep(Duration::from_millis(sleep_ms)) => {}
            }
        }
    }

    fn begin(&mut self, TokenHolder { id, user, context, is_new }: TokenHolder) {
        let (holdings, result) = Holdings::read(context, &self.hdfs);
        match result {
            Err(fault) if is_new => return self.carry_out(Step::Verdict(id, Err(fault))),
            Err(fault) => warn!(%id, ?fault, "not all of an application's tokens will be renewed"),
            Ok(()) => {}
        }
        if !holdings.foreign_kinds.is_empty() {
            let kinds = &holdings.foreign_kinds;
            warn!(%id, ?kinds, "tokens of these kinds are neither renewed nor cancelled");
        }
        self.schedule.begin(wall_ms(), id, user, holdings, is_new);
    }

    fn carry_out(&mut self, step: Step) {
        let issuers = Arc::clone(&self.issuers);
        match step {
            Step::Renew { id, token, user } => {
                self.calls
                    .spawn(async move { Outcome::Renewed(id, issuers.renew(&token, &user).await) });
            }
            Step::Obtain { application, user } => {
                self.calls.spawn(async move {
                    let result = issuers.obtain(application, &user).await;
                    Outcome::Obtained(application, user, result)
                });
            }
            Step::Cancel { token, user } => {
                self.calls.spawn(async move {
                    issuers.cancel(&token, &user).await;
                    Outcome::Cancelled
                });
            }
            Step::Verdict(id, result) => {
                let _ = self.answers.send(Ok(Event::TokensRenewed { id, result }));
            }
            Step::Publish(id, token) => {
                self.credentials.send_modify(|credentials| credentials.set(id, token.as_deref()));
            }
            Step::Lapse(token) => warn!("the {token} has ended, and is no longer renewed"),
        }
    }
}

impl Issuers {
    async fn renew(&self, token: &Token, user: &Arc<str>) -> Result<u64, Failure> {
        let result = match &token.file_system {
            Some(target) => self.name_nodes.renew(target, user, token.proto.clone()).await,
            None => self.own.renew_as(Caller::ResourceManager, &token.proto).await.map_err(failure),
        };
        match &result {
            Ok(expiry_ms) => info!(expiry_ms, "the {token} is renewed"),
            Err(failure) => warn!(cause = ?failure.text, "the {token} is not renewed"),
        }
        result
    }

    async fn cancel(&self, token: &Token, user: &Arc<str>) {
        let result = match &token.file_system {
            Some(target) => self.name_nodes.cancel(target, user, token.proto.clone()).await,
            None => {
                let call =
                    self.own.cancel_as(Caller::ResourceManager, &self.own_name, &token.proto);
                call.await.map_err(failure)
            }
        };
        match result {
            Ok(()) => info!("the {token} is cancelled"),
            Err(failure) => warn!(cause = ?failure.text, "the {token} is not cancelled"),
        }
    }

    async fn obtain(&self, id: ApplicationId, user: &Arc<str>) -> Result<Option<Token>, Failure> {
        let Some(source) = &self.new_tokens_from else { return Ok(None) };
        let result = self.name_nodes.obtain(source, user).await;
        match &result {
            Ok(Some(token)) => info!(%id, "a new {token} goes to the nodes"),
            Ok(None) => info!(%id, "the NameNode issues no tokens"),
            Err(failure) => warn!(%id, cause = ?failure.text, "no new HDFS token could be got"),
        }
        result
    }
}

fn failure(error: TokenError) -> Failure {
    let is_refusal = !matches!(error, TokenError::Other(_));
    let kind = if is_refusal { FailureKind::Refused } else { FailureKind::Other };
    Failure { kind, text: error.to_string() }
}
