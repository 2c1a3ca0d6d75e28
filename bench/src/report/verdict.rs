//! Whether the figures describe the ResourceManager at ease, at its limit, or not at all.

use serde::Serialize;

use super::{Latency, Setup, Window, figure};

/// The share of its threads' time beyond which the generator counts as saturated.
const BUSY: f64 = 0.9;
const LATE_MS: f64 = 100.0;
/// An application that takes longer to start is held up, however short the polls are.
const SLOW_START_MS: f64 = 5000.0;
/// The share of calls that may be skipped.
const SKIPPED: f64 = 0.01;
/// Beyond this occupancy, asks wait for room and not for the ResourceManager.
const FULL: f64 = 0.8;

/// The signs of trouble in a window. An empty list means no.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    pub generator_was_bottleneck: Vec<String>,
    pub fell_behind: Vec<String>,
}

impl Verdict {
    pub(crate) fn judge(setup: &Setup, window: &Window) -> Self {
        Self {
            generator_was_bottleneck: generator(setup, window),
            fell_behind: resource_manager(setup, window),
        }
    }
}

fn generator(setup: &Setup, window: &Window) -> Vec<String> {
    let mut signs = Vec::new();
    let busy = window.generator_cores / setup.threads as f64;
    if busy > BUSY {
        signs.push(format!("its threads were {:.0}% busy", 100.0 * busy));
    }
    let late_ms = p99_ms(&window.latency.send_lateness);
    if late_ms > LATE_MS {
        signs.push(format!("it sent 1% of calls {} ms late", figure(late_ms)));
    }
    signs
}

fn resource_manager(setup: &Setup, window: &Window) -> Vec<String> {
    let mut signs = Vec::new();
    let (counts, latency) = (&window.counts, &window.latency);
    let due = window.heartbeats + window.heartbeats_skipped;
    for (calls, made, skipped) in [
        ("heartbeats", window.heartbeats, window.heartbeats_skipped),
        ("allocate calls", counts.allocates, counts.allocates_skipped),
    ] {
        if skipped as f64 > SKIPPED * (made + skipped) as f64 {
            signs.push(format!("{skipped} {calls} were held up by the one before"));
        }
    }
    // A grant, or the news of an end, needs one heartbeat and one poll. Twice that is too long.
    let heartbeat_ms = 1e3 * window.seconds * f64::from(setup.nodes) / due.max(1) as f64;
    let limit_ms = 2.0 * (heartbeat_ms + setup.poll_ms);
    let news_ms = p99_ms(&latency.end_to_news);
    if news_ms > limit_ms {
        signs.push(format!("1% of completions took {} ms", figure(news_ms)));
    }
    let wait_ms = p99_ms(&latency.ask_to_grant).max(p99_ms(&latency.still_waiting));
    if wait_ms > limit_ms && window.occupancy < FULL {
        signs.push(format!(
            "asks waited {} ms while nodes had room (queue limits and locality delays do that too)",
            figure(wait_ms)
        ));
    }
    let start_ms = window.oldest_unregistered_ms.unwrap_or(0.0);
    let start_ms = start_ms.max(p99_ms(&latency.submit_to_register));
    if start_ms > limit_ms.max(SLOW_START_MS) && window.occupancy < FULL {
        signs.push(format!("applications waited {} ms to start", figure(start_ms)));
    }
    signs
}

fn p99_ms(latency: &Option<Latency>) -> f64 {
    latency.as_ref().map_or(0.0, |times| times.p99_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of signs against the generator and against the ResourceManager.
    fn signs(change: impl FnOnce(&mut Window)) -> (usize, usize) {
        let setup = Setup { nodes: 100, poll_ms: 1000.0, threads: 1, ..Setup::default() };
        let mut window = Window { seconds: 10.0, heartbeats: 1000, ..Window::default() };
        change(&mut window);
        let verdict = Verdict::judge(&setup, &window);
        let generator = verdict.generator_was_bottleneck.len();
        (generator, verdict.fell_behind.len())
    }

    fn p99(p99_ms: f64) -> Option<Latency> {
        Some(Latency { p99_ms, ..Latency::default() })
    }

    #[test]
    fn each_sign_is_held_against_the_right_side() {
        assert_eq!(signs(|w| w.latency.ask_to_grant = p99(2000.0)), (0, 0));
        assert_eq!(signs(|w| w.generator_cores = 0.95), (1, 0));
        assert_eq!(signs(|w| w.latency.send_lateness = p99(150.0)), (1, 0));
        assert_eq!(signs(|w| w.heartbeats_skipped = 50), (0, 1));
        assert_eq!(signs(|w| w.latency.end_to_news = p99(5000.0)), (0, 1));
        assert_eq!(signs(|w| w.latency.still_waiting = p99(5000.0)), (0, 1));
        assert_eq!(signs(|w| w.oldest_unregistered_ms = Some(9000.0)), (0, 1));
        let full = |w: &mut Window| (w.occupancy, w.latency.ask_to_grant) = (1.0, p99(5000.0));
        assert_eq!(signs(full), (0, 0));
    }
}
