//! Bounds what peers that do not get on with it can hold: a port's connections, and its memory.
//!
//! A connection takes a [`Place`] in a [`Crowd`] while it waits for its peer. When the crowd is
//! too large, those that have waited longest are evicted, so a newcomer always gets its turn.

mod stream;

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

pub use self::stream::Guarded;

/// A sound peer needs no longer than this for a handshake, however many come with it.
const GRACE: Duration = Duration::from_millis(250);
pub(crate) const ACCEPT_RETRY: Duration = Duration::from_millis(50);
pub(crate) const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The connections that wait for their peers, in order of arrival.
#[derive(Debug)]
pub struct Crowd {
    /// Who they are, for the log.
    name: String,
    most_members: usize,
    most_bytes: usize,
    evictions: Arc<AtomicU64>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    members: BTreeMap<u64, Member>,
    last_ticket: u64,
    bytes: usize,
    last_warning: Option<Instant>,
}

#[derive(Debug)]
struct Member {
    bytes: usize,
    since: Instant,
    waker: Waker,
}

/// One connection's standing with a [`Crowd`]. It costs nothing until it [holds](Self::hold).
#[derive(Debug)]
pub struct Place {
    crowd: Arc<Crowd>,
    ticket: Option<u64>,
}

impl Crowd {
    /// An empty crowd, which counts in `evictions`. One member alone may pass `most_bytes`.
    pub fn new(
        name: String,
        most_members: usize,
        most_bytes: usize,
        evictions: Arc<AtomicU64>,
    ) -> Arc<Self> {
        Arc::new(Self { name, most_members, most_bytes, evictions, state: Mutex::default() })
    }

    /// For a new connection.
    pub fn place(self: &Arc<Self>) -> Place {
        Place { crowd: Arc::clone(self), ticket: None }
    }

    /// Evicts the member that has waited longest. False if there is none.
    pub fn evict_oldest(&self) -> bool {
        self.evict(&mut self.state())
    }

    /// Waits while the crowd is nearly full of newcomers. A listener that awaits this leaves a
    /// rush of sound peers in its backlog, where they would otherwise evict each other.
    pub async fn room(&self) {
        while let Some(until) = self.rush_ends() {
            sleep_until(until).await;
        }
    }

    fn rush_ends(&self) -> Option<Instant> {
        let state = self.state();
        let is_nearly_full = state.members.len() >= self.most_members - self.most_members / 4
            || state.bytes >= self.most_bytes - self.most_bytes / 4;
        let (_, oldest) = state.members.first_key_value().filter(|_| is_nearly_full)?;
        // Most rushes end sooner, as handshakes finish.
        let now = Instant::now();
        (now < oldest.since + GRACE).then(|| now + GRACE / 25)
    }

    fn evict(&self, state: &mut State) -> bool {
        let Some((_, member)) = state.members.pop_first() else {
            return false;
        };
        state.bytes -= member.bytes;
        member.waker.wake();
        self.evictions.fetch_add(1, Ordering::Relaxed);
        if state.last_warning.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            state.last_warning = Some(Instant::now());
            tracing::warn!("too many {}: closing those that have waited longest", self.name);
        }
        true
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Place {
    /// Notes that the connection waits with `bytes` in memory, and keeps its turn if it was
    /// waiting already. It fails once it has been evicted, for which `waker` is woken.
    pub fn hold(&mut self, bytes: usize, waker: &Waker) -> io::Result<()> {
        let (crowd, state) = (&self.crowd, &mut *self.crowd.state());
        let ticket = *self.ticket.get_or_insert_with(|| {
            state.last_ticket += 1;
            let member = Member { bytes: 0, since: Instant::now(), waker: waker.clone() };
            state.members.insert(state.last_ticket, member);
            state.last_ticket
        });
        if let Some(member) = state.members.get_mut(&ticket) {
            state.bytes = state.bytes - member.bytes + bytes;
            member.bytes = bytes;
            member.waker.clone_from(waker);
        }
        while state.members.len() > crowd.most_members
            || (state.bytes > crowd.most_bytes && state.members.len() > 1)
        {
            crowd.evict(state);
        }
        match state.members.contains_key(&ticket) {
            true => Ok(()),
            false => Err(io::Error::other(format!("there are too many {}", crowd.name))),
        }
    }

    /// Notes that the connection waits no more.
    #[inline]
    pub fn leave(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            let mut state = self.crowd.state();
            state.bytes -= state.members.remove(&ticket).map_or(0, |member| member.bytes);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.leave();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places<const N: usize>(most_members: usize, most_bytes: usize) -> [Place; N] {
        let crowd = Crowd::new("peers".into(), most_members, most_bytes, Arc::default());
        std::array::from_fn(|_| crowd.place())
    }

    fn holds(place: &mut Place, bytes: usize) -> bool {
        place.hold(bytes, Waker::noop()).is_ok()
    }

    #[test]
    fn the_longest_waiting_goes_first_however_it_drips() {
        let [mut first, mut second, mut third] = places(2, 100);
        assert!(holds(&mut first, 0) && holds(&mut second, 0) && holds(&mut first, 1));
        assert!(holds(&mut third, 0));
        assert_eq!([holds(&mut first, 2), holds(&mut second, 0)], [false, true]);
    }

    #[test]
    fn bytes_are_bounded_except_for_one_alone() {
        let [mut first, mut second, mut third] = places(10, 100);
        assert!(holds(&mut first, 500));
        assert!(holds(&mut second, 60) && holds(&mut third, 40));
        assert_eq!([holds(&mut first, 500), holds(&mut second, 60)], [false, true]);
        assert!(!holds(&mut second, 61));
        assert_eq!(third.crowd.evictions.load(Ordering::Relaxed), 2);
    }

    #[test]
    fn one_that_leaves_frees_its_room_and_comes_back_last() {
        let [mut first, mut second, mut third] = places(10, 100);
        assert!(holds(&mut first, 50) && holds(&mut second, 50));
        first.leave();
        assert!(holds(&mut first, 50) && holds(&mut third, 50));
        assert_eq!([holds(&mut first, 50), holds(&mut second, 50)], [true, false]);
        drop((first, second));
        assert_eq!(third.crowd.state().bytes, 50);
    }
}
