//! Calls to the ResourceManager. A peer makes one at a time, and repeats it until it is answered,
//! as Hadoop's clients do.

use ryarn_cluster::{Caller, Request};

use super::{Answer, Input, Step, World};

/// How long a peer waits before it sends its call again.
const RETRY_MS: u64 = 1500;
const LONGEST_DELAY_MS: u64 = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Peer {
    Node(usize),
    Master(usize),
    Client(usize),
    Admin,
}

/// A pause, or a call that is open. Steps with another serial are about an earlier turn.
pub(super) struct Turn {
    serial: u64,
    call: Option<(Caller, Request)>,
    /// The activation that the call was last sent to. The connection to an earlier one is closed.
    epoch: u64,
}

/// A call on its way.
pub(super) struct Envelope {
    pub peer: Peer,
    pub serial: u64,
    pub caller: Caller,
    pub request: Request,
    /// Whether it opens a connection, which is when a token is checked.
    pub connects: bool,
}

impl World<'_> {
    pub(super) fn pause(&mut self, peer: Peer, ms: u64) {
        let serial = self.begin_turn(peer, None);
        self.after(ms, Step::Due { peer, serial });
    }

    pub(super) fn call(&mut self, peer: Peer, caller: Caller, request: impl Into<Request>) {
        let request = request.into();
        let connects = matches!(request, Request::RegisterMaster(_));
        self.begin_turn(peer, Some((caller, request)));
        self.send(peer, connects);
    }

    /// The peer does nothing more, until it is given a new turn.
    pub(super) fn silence(&mut self, peer: Peer) {
        self.turns.remove(&peer);
    }

    pub(super) fn due(&mut self, peer: Peer, serial: u64) {
        let Some(turn) = self.turns.get(&peer).filter(|turn| turn.serial == serial) else { return };
        match peer {
            _ if turn.call.is_some() => self.send(peer, true),
            Peer::Node(node) => self.node_acts(node),
            Peer::Master(master) => self.master_acts(master),
            Peer::Client(job) => self.client_acts(job),
            Peer::Admin => self.admin_acts(),
        }
    }

    pub(super) fn reply(&mut self, peer: Peer, serial: u64, answer: Answer) {
        if let Some(ms) = self.transit_ms(peer) {
            self.after(ms, Step::Answer { peer, serial, epoch: self.manager.epoch, answer });
        }
    }

    pub(super) fn answered(&mut self, peer: Peer, serial: u64, epoch: u64, answer: Answer) {
        let turn =
            self.turns.get_mut(&peer).filter(|turn| (turn.serial, turn.epoch) == (serial, epoch));
        let Some((_, request)) = turn.and_then(|turn| turn.call.take()) else { return };
        self.silence(peer);
        match peer {
            Peer::Node(node) => self.node_hears(node, request, answer),
            Peer::Master(master) => self.master_hears(master, request, answer),
            Peer::Client(job) => self.client_hears(job, request, answer),
            Peer::Admin => self.admin_hears(request, answer),
        }
    }

    /// How long a message from or to a peer takes, unless it is lost.
    pub(super) fn transit_ms(&mut self, peer: Peer) -> Option<u64> {
        let (network, node) = (self.scenario.network, self.node_of(peer));
        if node.is_some_and(|node| self.nodes[node].is_cut_off()) || self.is_unlucky(network.loss) {
            return None;
        }
        let longest_ms = if self.is_unlucky(network.delay) { LONGEST_DELAY_MS } else { 5 };
        Some(self.rng.u64(1..=longest_ms))
    }

    fn node_of(&self, peer: Peer) -> Option<usize> {
        match peer {
            Peer::Node(node) => Some(node),
            Peer::Master(master) => self.masters[master].container.map(|(node, _)| node),
            _ => None,
        }
    }

    fn begin_turn(&mut self, peer: Peer, call: Option<(Caller, Request)>) -> u64 {
        self.serials += 1;
        self.turns.insert(peer, Turn { serial: self.serials, call, epoch: self.manager.epoch });
        self.serials
    }

    fn send(&mut self, peer: Peer, connects: bool) {
        let (serial, epoch) = (self.turns[&peer].serial, self.manager.epoch);
        self.turns.entry(peer).and_modify(|turn| turn.epoch = epoch);
        for _ in 0..=u8::from(self.is_unlucky(self.scenario.network.repeat)) {
            if let Some(ms) = self.transit_ms(peer)
                && let Some((caller, request)) = &self.turns[&peer].call
            {
                let (caller, request) = (caller.clone(), request.clone());
                let envelope = Envelope { peer, serial, caller, request, connects };
                self.after(ms, Step::Manager { epoch, input: Input::Call(Box::new(envelope)) });
            }
        }
        self.after(RETRY_MS, Step::Due { peer, serial });
    }
}
