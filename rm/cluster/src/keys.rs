//! The master keys that tokens are signed with, and their rolling.

use std::fmt;

use ryarn_conf::Settings;

use crate::store::AfterStore;
use crate::{Cluster, Effect, Notice, Record};

/// Which tokens a key signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    AmRm,
    Container,
    Nm,
}

impl KeyKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::AmRm, Self::Container, Self::Nm];
}

/// A secret, and the id that tokens name it by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MasterKey {
    pub id: i32,
    pub bytes: [u8; 8],
}

impl fmt::Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MasterKey").field("id", &self.id).finish_non_exhaustive()
    }
}

#[derive(Debug)]
pub(crate) struct Keys([KeyRing; 3]);

/// The key in use and, for a while before it is replaced, the next one. The while is long enough
/// for every live peer to learn of the next.
#[derive(Debug)]
pub(crate) struct KeyRing {
    pub current: MasterKey,
    pub next: Option<MasterKey>,
    rolling_ms: u64,
    activation_delay_ms: u64,
    roll_at_ms: u64,
    activate_at_ms: u64,
}

impl Keys {
    pub fn new(settings: &Settings, first: [MasterKey; 3]) -> Self {
        let (tokens, node_expiry_ms) = (&settings.tokens, settings.nodes.expiry_ms);
        let ring = |current, rolling_ms, expiry_ms: u64| KeyRing {
            current,
            next: None,
            rolling_ms,
            activation_delay_ms: expiry_ms + expiry_ms / 2,
            roll_at_ms: rolling_ms,
            activate_at_ms: 0,
        };
        Self([
            ring(first[0], tokens.am_rm_key_rolling_ms, settings.applications.am_expiry_ms),
            ring(first[1], tokens.container_key_rolling_ms, node_expiry_ms),
            ring(first[2], tokens.nm_key_rolling_ms, node_expiry_ms),
        ])
    }

    /// Takes up stored AMRM keys. AMs get the whole delay again to learn of the next.
    pub fn restore_am_keys(&mut self, current: MasterKey, next: Option<MasterKey>) {
        let ring = &mut self.0[KeyKind::AmRm as usize];
        (ring.current, ring.next, ring.activate_at_ms) = (current, next, ring.activation_delay_ms);
    }

    #[inline]
    pub fn of(&self, kind: KeyKind) -> &KeyRing {
        &self.0[kind as usize]
    }
}

impl KeyRing {
    #[inline]
    pub fn newest(&self) -> MasterKey {
        self.next.unwrap_or(self.current)
    }

    pub fn find(&self, id: i32) -> Option<MasterKey> {
        [self.current, self.newest()].into_iter().find(|key| key.id == id)
    }
}

impl Cluster {
    pub(crate) fn roll_keys(&mut self) {
        let now_ms = self.clock.now.steady_ms;
        for kind in KeyKind::ALL {
            let ring = &mut self.keys.0[kind as usize];
            if ring.next.is_none() && now_ms >= ring.roll_at_ms {
                ring.roll_at_ms = now_ms + ring.rolling_ms;
                self.effects.push(Effect::MakeKey { kind });
            } else if now_ms >= ring.activate_at_ms
                && let Some(next) = ring.next.take()
            {
                ring.current = next;
                self.notify(Notice::KeyRolled { kind, id: next.id });
                if kind == KeyKind::AmRm {
                    self.store_am_keys(None);
                }
            }
        }
    }

    pub(crate) fn key_made(&mut self, kind: KeyKind, bytes: [u8; 8]) {
        let key = MasterKey { id: self.keys.of(kind).newest().id.wrapping_add(1), bytes };
        if kind == KeyKind::AmRm {
            // An AM whose key was not stored would be locked out by a restart.
            self.store_am_keys(Some(key));
            self.writes.then(AfterStore::AnnounceAmKey(key));
        } else {
            self.announce_key(kind, key);
        }
    }

    pub(crate) fn announce_key(&mut self, kind: KeyKind, key: MasterKey) {
        let ring = &mut self.keys.0[kind as usize];
        ring.next = Some(key);
        ring.activate_at_ms = self.clock.now.steady_ms + ring.activation_delay_ms;
    }

    pub(crate) fn store_am_keys(&mut self, next: Option<MasterKey>) {
        let current = self.keys.of(KeyKind::AmRm).current;
        self.store(Record::AmRmKeys { current, next });
    }
}
