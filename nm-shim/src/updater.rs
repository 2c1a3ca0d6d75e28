//! Keeps one node registered: heartbeats, resyncs and retries.

use std::sync::Arc;
use std::time::Duration;

use hadoop_proto::ipc::client::{self, Backoff, Link};
use hadoop_proto::methods::{NodeHeartbeat, RegisterNodeManager, UnRegisterNodeManager};
use hadoop_proto::yarn::{
    NodeActionProto, NodeHeartbeatResponseProto, RegisterNodeManagerResponseProto,
    UnRegisterNodeManagerRequestProto,
};
use hadoop_proto::{Message, Method};
use tokio::time::{Instant, sleep, sleep_until};

use crate::node::Node;
use crate::stats::{Beat, Recorder};
use crate::tracker::Tracker;
use crate::{Error, Reboot};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);
const WATCH_INTERVAL: Duration = Duration::from_millis(10);

/// When a node's heartbeats are due: at one point of every interval since `epoch`.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub epoch: Instant,
    /// The point, from 0 to 1.
    pub phase: f64,
    /// Overrides the interval that the ResourceManager asks for.
    pub interval: Option<Duration>,
    /// Between the tries of a call. By default the heartbeat interval.
    pub retry_interval: Option<Duration>,
}

#[derive(Clone)]
pub(crate) struct Updater {
    pub node: Arc<Node>,
    pub tracker: Arc<Tracker>,
    pub link: Arc<Link>,
    pub pace: Pace,
}

/// Why a node stops sending heartbeats.
enum Break {
    Resync,
    Reboot(Reboot),
    /// With the diagnostics.
    Shutdown(String),
}

impl Updater {
    /// Runs until the ResourceManager orders a shutdown.
    pub async fn run(self) {
        let mut interval = self.pace.interval(None);
        self.node.recorder.calls().interval = interval;
        let mut is_resync = false;
        let diagnostics = loop {
            if let Err(diagnostics) = Box::pin(self.register(interval)).await {
                break diagnostics;
            }
            self.node.recorder.calls().stats.nodes_registered += 1;
            let cause = self.heartbeat(&mut interval, is_resync).await;
            self.node.recorder.calls().stats.nodes_registered -= 1;
            is_resync = matches!(cause, Break::Resync);
            match cause {
                Break::Resync => self.node.recorder.calls().stats.resyncs += 1,
                Break::Reboot(reboot) => Box::pin(self.stay_away(reboot)).await,
                Break::Shutdown(diagnostics) => break diagnostics,
            }
        };
        self.node.close();
        let mut calls = self.node.recorder.calls();
        calls.stats.nodes_shut_down += 1;
        calls.last_shutdown = Some((self.node.address.clone(), diagnostics));
    }

    async fn stay_away(&self, reboot: Reboot) {
        self.node.recorder.calls().stats.reboots += 1;
        if reboot.unregisters
            && let Err(error) = self.unregister().await
        {
            self.failed(&error);
        }
        sleep(reboot.time).await;
    }

    /// Takes the node out of the cluster. It must have stopped sending heartbeats.
    pub async fn unregister(&self) -> Result<(), client::Error> {
        let node_id = Some(self.node.id.clone());
        let request = UnRegisterNodeManagerRequestProto { node_id };
        self.link.call_any::<UnRegisterNodeManager>(&request).await.map(drop)
    }

    /// Tries until there is an answer. Fails with the diagnostics of a refusal.
    async fn register(&self, interval: Duration) -> Result<(), String> {
        let mut backoff = self.pace.backoff(interval);
        loop {
            match self.link.call::<RegisterNodeManager>(&self.node.registration()).await {
                Ok(reply) => return self.accept(reply),
                Err(error) => self.failed(&error),
            }
            backoff.pause().await;
        }
    }

    fn accept(&self, reply: RegisterNodeManagerResponseProto) -> Result<(), String> {
        self.node.recorder.calls().last_answer = Instant::now();
        if reply.node_action() == NodeActionProto::Shutdown {
            return Err(reply.diagnostics_message.unwrap_or_default());
        }
        if self.node.has_processes() {
            tracing::info!("registered as {}", self.node.address);
        }
        self.node.registered(reply);
        Ok(())
    }

    /// Sends heartbeats. The first goes `at_once`, or at the node's point of the interval.
    async fn heartbeat(&self, interval: &mut Duration, mut at_once: bool) -> Break {
        let mut backoff = self.pace.backoff(*interval);
        loop {
            let now = Instant::now();
            let due = if at_once { now } else { self.pace.next(now, *interval) };
            let intended = tokio::select! {
                biased;
                () = sleep_until(due) => due,
                () = self.node.news() => Instant::now(),
            };
            if let Some(reboot) = self.node.begin_reboot() {
                return Break::Reboot(reboot);
            }
            let request = self.node.heartbeat(Instant::now());
            let sent = Instant::now();
            let reply = self.link.call_raw(NodeHeartbeat::NAME, &request).await.and_then(decode);
            at_once = reply.is_err();
            let reply = match reply {
                Ok(reply) => reply,
                Err(error) => {
                    self.node.heartbeat_failed();
                    self.failed(&error);
                    backoff.pause().await;
                    continue;
                }
            };
            backoff = self.pace.backoff(*interval);
            self.node.recorder.heartbeat(&Beat {
                intended,
                sent,
                answered: Instant::now(),
                interval: *interval,
                bytes: request.len(),
            });
            match reply.node_action() {
                NodeActionProto::Normal => {
                    let next = self.pace.interval(reply.next_heart_beat_interval);
                    if std::mem::replace(interval, next) != next {
                        self.node.recorder.calls().interval = next;
                    }
                    self.node.obey(reply);
                }
                NodeActionProto::Resync => return Break::Resync,
                NodeActionProto::Shutdown => {
                    return Break::Shutdown(reply.diagnostics_message.unwrap_or_default());
                }
            }
        }
    }

    fn failed(&self, error: &client::Error) {
        // A Java server appends a stack trace.
        let text = error.to_string();
        let first_line = text.lines().next().unwrap_or_default();
        let first_of_a_row = self.node.recorder.error(first_line.to_owned());
        if first_of_a_row && self.node.has_processes() {
            let tracker = &self.tracker.address;
            tracing::warn!("the ResourceManager at {tracker} will be tried again: {first_line}");
        }
    }
}

fn decode(reply: impl prost::bytes::Buf) -> Result<NodeHeartbeatResponseProto, client::Error> {
    NodeHeartbeatResponseProto::decode(reply)
        .map_err(|error| client::Error::Protocol(format!("bad response to a heartbeat: {error}")))
}

impl Pace {
    fn backoff(&self, interval: Duration) -> Backoff {
        Backoff::new(self.retry_interval.unwrap_or(interval))
    }

    fn interval(&self, asked_ms: Option<i64>) -> Duration {
        let asked_ms = asked_ms.filter(|&ms| ms > 0);
        let asked = asked_ms.map(|ms| Duration::from_millis(ms.unsigned_abs()));
        let interval = self.interval.or(asked).unwrap_or(DEFAULT_INTERVAL);
        interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)
    }

    /// The first due time after `now`.
    fn next(&self, now: Instant, interval: Duration) -> Instant {
        let first = self.epoch + interval.mul_f64(self.phase);
        let Some(elapsed) = now.checked_duration_since(first) else {
            return first;
        };
        let overshoot = elapsed.as_nanos() % interval.as_nanos();
        now + (interval - Duration::from_nanos(overshoot as u64))
    }
}

/// Waits until `nodes` are registered. Fails at a refusal, or after `patience` without an answer.
pub(crate) async fn all_registered(
    recorder: &Recorder,
    nodes: usize,
    tracker: &str,
    patience: Duration,
) -> Result<(), Error> {
    loop {
        if let Some(error) = shut_down(recorder).or_else(|| silent(recorder, tracker, patience)) {
            return Err(error);
        }
        if recorder.calls().stats.nodes_registered >= nodes as u64 {
            return Ok(());
        }
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
}

/// Waits until all `nodes` were shut down, or a heartbeat's answer is overdue by `patience`.
pub(crate) async fn lost(
    recorder: &Recorder,
    nodes: usize,
    tracker: &str,
    patience: Duration,
) -> Error {
    loop {
        let all_gone = recorder.calls().stats.nodes_shut_down >= nodes as u64;
        let order = shut_down(recorder).filter(|_| all_gone);
        if let Some(error) = order.or_else(|| silent(recorder, tracker, patience)) {
            return error;
        }
        tokio::time::sleep(10 * WATCH_INTERVAL).await;
    }
}

fn shut_down(recorder: &Recorder) -> Option<Error> {
    let (node, diagnostics) = recorder.calls().last_shutdown.clone()?;
    Some(Error::ShutDown { node, diagnostics })
}

fn silent(recorder: &Recorder, tracker: &str, patience: Duration) -> Option<Error> {
    let calls = recorder.calls();
    let silence = calls.last_answer.elapsed();
    let last_error = calls.stats.last_error.as_deref();
    (silence > patience.saturating_add(calls.interval)).then(|| Error::Unreachable {
        address: tracker.to_owned(),
        silence,
        last_error: last_error.unwrap_or("its calls hang").to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn due_times_keep_their_phase_however_late_the_node_is() {
        let ms = Duration::from_millis;
        let pace =
            Pace { epoch: Instant::now(), phase: 0.25, interval: None, retry_interval: None };
        for (now, due) in [(0, 250), (250, 1250), (1249, 1250), (7300, 8250)] {
            let next = pace.next(pace.epoch + ms(now), ms(1000));
            assert_eq!(next - pace.epoch, ms(due));
        }
        assert_eq!(pace.interval(Some(-5)), DEFAULT_INTERVAL);
        assert_eq!(pace.interval(Some(50)), ms(50));
        assert_eq!(pace.interval(Some(i64::MAX)), LONGEST_INTERVAL);
    }
}
