//! The schedule on a virtual clock, with a NameNode that answers at once.

use std::sync::Arc;

use hadoop_proto::common::TokenProto;
use ryarn_cluster::ApplicationId;
use ryarn_conf::{HdfsKeys, RenewalSettings};

use super::schedule::{Failure, FailureKind, Schedule, Step};
use super::token::{Holdings, Token};

const INTERVAL_S: u64 = 100;
const LIFE_S: u64 = 1000;

struct World {
    schedule: Schedule,
    now_ms: u64,
    /// While set, every call fails so.
    fault: Option<FailureKind>,
    issued: u32,
    /// Each step, after its time in seconds.
    lines: Vec<String>,
}

fn id(number: i32) -> ApplicationId {
    ApplicationId { cluster_timestamp: 1, number }
}

fn token(name: &str, max_s: u64) -> Token {
    Token {
        proto: TokenProto { identifier: name.to_owned().into(), ..Default::default() },
        file_system: HdfsKeys::default().of_service("nn:1").ok(),
        owner: name.to_owned(),
        max_ms: max_s * 1000,
    }
}

fn holdings(names: &[&str]) -> Holdings {
    Holdings {
        tokens: names.iter().map(|name| Arc::new(token(name, LIFE_S))).collect(),
        has_hdfs_token: !names.is_empty(),
        cancels: true,
        ..Default::default()
    }
}

fn with_privileges(settings: &mut RenewalSettings) {
    settings.new_tokens_from = HdfsKeys::default().of_service("nn:1").ok();
    settings.replace_within_ms = 150_000;
}

impl World {
    fn new(change: impl FnOnce(&mut RenewalSettings)) -> Self {
        let mut settings =
            RenewalSettings { retry_interval_ms: 3000, max_attempts: 3, ..Default::default() };
        change(&mut settings);
        Self {
            schedule: Schedule::new(settings, 2000),
            now_ms: 0,
            fault: None,
            issued: 0,
            lines: vec![],
        }
    }

    fn begin(&mut self, number: i32, holdings: Holdings, is_new: bool) {
        self.schedule.begin(self.now_ms, id(number), format!("u{number}").into(), holdings, is_new);
        self.settle();
    }

    fn end(&mut self, number: i32) {
        self.schedule.end(self.now_ms, id(number));
        self.pass_to(self.now_ms / 1000);
    }

    fn pass_to(&mut self, end_s: u64) {
        while let Some(due_ms) = self.schedule.next_due_ms().filter(|&ms| ms <= end_s * 1000) {
            self.now_ms = due_ms;
            self.schedule.tick(due_ms);
            self.settle();
        }
        self.now_ms = end_s * 1000;
    }

    fn settle(&mut self) {
        let steps = self.schedule.steps();
        if !steps.is_empty() {
            steps.into_iter().for_each(|step| self.carry_out(step));
            self.settle();
        }
    }

    fn carry_out(&mut self, step: Step) {
        let now_ms = self.now_ms;
        let answer = self.fault.map_or(Ok(()), |kind| Err(Failure { kind, text: "no".into() }));
        let line = match step {
            Step::Renew { id, token, .. } => {
                let expiry_ms = token.max_ms.min(now_ms + INTERVAL_S * 1000);
                self.schedule.renewed(now_ms, id, answer.map(|()| expiry_ms));
                format!("renew {}", token.owner)
            }
            Step::Obtain { application, user } => {
                self.issued += u32::from(answer.is_ok());
                let new = token(&format!("new{}", self.issued), now_ms / 1000 + LIFE_S);
                let line = format!("obtain {user}");
                self.schedule.obtained(now_ms, application, user, answer.map(|()| Some(new)));
                line
            }
            Step::Cancel { token, .. } => format!("cancel {}", token.owner),
            Step::Verdict(id, Ok(())) => format!("accept {}", id.number),
            Step::Verdict(id, Err(_)) => format!("reject {}", id.number),
            Step::Publish(id, Some(token)) => format!("publish {} {}", id.number, token.owner),
            Step::Publish(id, None) => format!("withdraw {}", id.number),
            Step::Lapse(token) => format!("lapse {}", token.owner),
        };
        self.lines.push(format!("{} {line}", now_ms / 1000));
    }

    /// The steps since the last look.
    fn log(&mut self) -> String {
        std::mem::take(&mut self.lines).join(", ")
    }
}

#[test]
fn a_token_is_renewed_at_nine_tenths_of_its_life_until_that_can_do_no_more() {
    let mut w = World::new(|_| {});
    w.begin(1, holdings(&["a"]), true);
    w.pass_to(200);
    assert_eq!(w.log(), "0 renew a, 0 accept 1, 90 renew a, 180 renew a");
    w.pass_to(850);
    w.log();
    w.pass_to(5000);
    w.end(1);
    assert_eq!(w.log(), "900 renew a, 1000 lapse a");
}

#[test]
fn a_shared_token_is_cancelled_after_its_last_application_and_the_nodes_are_done() {
    let mut w = World::new(|settings| settings.cancel_delay_ms = 20_000);
    w.begin(1, holdings(&["a", "b"]), true);
    w.begin(2, holdings(&["a"]), true);
    assert_eq!(w.log(), "0 renew a, 0 renew b, 0 accept 1, 0 accept 2");
    w.end(1);
    w.schedule.keep_alive(0, id(2));
    w.pass_to(60);
    w.end(2);
    w.pass_to(75);
    w.schedule.keep_alive(75_000, id(2));
    w.pass_to(500);
    assert_eq!(w.log(), "20 cancel b, 90 renew a, 95 cancel a");
}

#[test]
fn the_first_application_says_whether_a_token_is_cancelled_unless_all_are() {
    for (always_cancels, last_line) in [(false, "0 accept 2"), (true, "0 cancel a")] {
        let mut w = World::new(|settings| settings.always_cancels = always_cancels);
        w.begin(1, Holdings { cancels: false, ..holdings(&["a"]) }, true);
        w.begin(2, holdings(&["a"]), true);
        w.end(1);
        w.end(2);
        assert_eq!(w.lines.last().unwrap(), last_line);
    }
}

#[test]
fn a_failure_rejects_a_new_application_and_only_silence_is_tried_again() {
    for (fault, log) in [
        (FailureKind::Refused, "0 renew a, 0 reject 1"),
        (FailureKind::Other, "0 renew a, 0 reject 1"),
        (FailureKind::TimedOut, "0 renew a, 3 renew a, 6 renew a, 6 reject 1"),
    ] {
        let mut w = World { fault: Some(fault), ..World::new(|_| {}) };
        w.begin(1, holdings(&["a"]), true);
        w.pass_to(500);
        w.end(1);
        assert_eq!(w.log(), log);
    }
}

#[test]
fn a_failed_renewal_is_repeated_until_the_token_expires() {
    let mut w = World::new(|_| {});
    w.begin(1, holdings(&["a"]), true);
    w.fault = Some(FailureKind::Other);
    w.pass_to(94);
    w.fault = None;
    w.pass_to(100);
    assert_eq!(w.log(), "0 renew a, 0 accept 1, 90 renew a, 93 renew a, 96 renew a");
    w.fault = Some(FailureKind::TimedOut);
    w.pass_to(500);
    assert_eq!(
        w.log(),
        "186 renew a, 189 renew a, 192 renew a, 194 renew a, 195 renew a, 196 lapse a"
    );
}

#[test]
fn a_renewal_that_a_stall_has_made_late_is_still_tried() {
    let mut w = World::new(|_| {});
    w.begin(1, holdings(&["a"]), true);
    w.now_ms = 150_000;
    w.schedule.tick(w.now_ms);
    w.settle();
    assert_eq!(w.log(), "0 renew a, 0 accept 1, 150 renew a");
}

#[test]
fn a_recovered_application_runs_on_and_an_unproven_token_is_never_cancelled() {
    let mut w = World { fault: Some(FailureKind::Refused), ..World::new(|_| {}) };
    w.begin(1, holdings(&["a"]), false);
    w.fault = Some(FailureKind::Other);
    w.begin(2, holdings(&["b"]), false);
    w.begin(3, holdings(&["c"]), false);
    w.end(3);
    w.fault = None;
    w.pass_to(10);
    w.end(1);
    w.end(2);
    assert_eq!(w.log(), "0 renew a, 0 lapse a, 0 renew b, 0 renew c, 3 renew b, 10 cancel b");
}

#[test]
fn with_privileges_an_application_without_a_token_gets_one_or_is_rejected() {
    let mut w = World::new(with_privileges);
    w.begin(1, holdings(&[]), true);
    w.pass_to(5);
    w.end(1);
    assert_eq!(
        w.log(),
        "0 obtain u1, 0 publish 1 new1, 0 renew new1, 2 accept 1, 5 withdraw 1, 5 cancel new1"
    );
    w.fault = Some(FailureKind::Refused);
    w.begin(2, holdings(&[]), true);
    assert_eq!(w.log(), "5 obtain u2, 5 reject 2");
}

#[test]
fn near_its_end_a_token_is_replaced_for_each_user_and_still_renewed() {
    let mut w = World::new(with_privileges);
    w.begin(1, holdings(&["a"]), true);
    w.begin(2, holdings(&["a"]), true);
    w.pass_to(899);
    assert!(!w.log().contains("obtain"));
    w.pass_to(900);
    assert_eq!(
        w.log(),
        "900 obtain u1, 900 obtain u2, 900 renew a, \
         900 publish 1 new1, 900 renew new1, 900 publish 2 new2, 900 renew new2"
    );
    w.begin(3, holdings(&["a"]), true);
    w.pass_to(902);
    assert_eq!(w.log(), "900 obtain u3, 900 publish 3 new3, 900 renew new3, 902 accept 3");
    w.pass_to(1100);
    w.log();
    w.begin(4, holdings(&["a"]), false);
    assert_eq!(w.log(), "1100 lapse a, 1100 obtain u4, 1100 publish 4 new4, 1100 renew new4");
    w.pass_to(1800);
    assert!(w.log().contains("1800 publish 1 new5"));
}

#[test]
fn whatever_happens_no_application_has_two_verdicts_and_nothing_is_left() {
    use FailureKind::*;
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut w = World::new(|settings| {
            with_privileges(settings);
            settings.retry_interval_ms = 40_000;
            settings.cancel_delay_ms = 30_000 * (seed % 2);
        });
        // Steps are held back and taken out of order, as slow NameNodes make them.
        let (mut held, mut submissions) = (Vec::new(), 0);
        for _ in 0..150 {
            let number = random.i32(0..6);
            w.fault =
                [None, None, None, Some(Refused), Some(TimedOut), Some(Other)][number as usize];
            match random.u8(..8) {
                0 => {
                    let (names, is_new) = (&["a", "b", "a"][random.usize(..4)..], random.bool());
                    submissions += usize::from(is_new);
                    let (number, user) = (random.i32(0..6), format!("u{}", random.u8(..2)));
                    w.schedule.begin(w.now_ms, id(number), user.into(), holdings(names), is_new);
                }
                1 => w.schedule.end(w.now_ms, id(number)),
                2 => w.now_ms += random.u64(..120_000),
                _ if !held.is_empty() => w.carry_out(held.swap_remove(random.usize(..held.len()))),
                _ => {}
            }
            w.schedule.tick(w.now_ms);
            held.extend(w.schedule.steps());
        }
        held.into_iter().for_each(|step| w.carry_out(step));
        w.settle();
        (0..6).for_each(|number| w.schedule.end(w.now_ms, id(number)));
        w.pass_to(w.now_ms / 1000 + 100);
        let is_verdict = |line: &&String| line.contains("accept") || line.contains("reject");
        assert!(w.lines.iter().filter(is_verdict).count() <= submissions, "seed {seed}");
        assert!(w.schedule.is_empty() && w.schedule.next_due_ms().is_none(), "seed {seed}");
    }
}
