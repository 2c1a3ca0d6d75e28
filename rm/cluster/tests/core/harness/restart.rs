//! Crashing the core, and starting another from what was stored.

use super::*;

impl World {
    /// One whose store outlasts it, with `count` nodes of 8 GB that the store knows of.
    pub fn durable(pairs: Pairs, count: usize) -> Self {
        let mut world = Self::new(pairs);
        world.restart(pairs);
        (1..=count).for_each(|i| world.join(Node::new(&format!("n{i}"), 8)));
        world.pass(1000);
        world
    }

    /// Loses all but the confirmed writes. The nodes keep their containers.
    pub fn restart(&mut self, pairs: Pairs) {
        self.try_restart(pairs, |_| {}).unwrap();
    }

    pub fn try_restart(
        &mut self,
        pairs: Pairs,
        change: impl FnOnce(&mut Recovery),
    ) -> Result<(), RecoveryError> {
        let (now_ms, epoch) = (self.now_ms + 500, self.epoch + 1);
        let mut recovery = Recovery {
            epoch,
            records: self.stored(),
            is_work_preserving: true,
            fails_fast: false,
            most_record_bytes: None,
        };
        change(&mut recovery);
        let records = recovery.records.clone();
        let cluster =
            Cluster::recover(settings(pairs).into(), activation(now_ms, epoch), recovery)?;
        let mut next = Self::around(cluster, now_ms);
        next.cluster.audit().unwrap();
        next.records.splice(..0, records);
        *self = Self { epoch, nodes: std::mem::take(&mut self.nodes), ..next };
        Ok(())
    }

    /// What the store holds.
    pub fn stored(&self) -> Vec<Record> {
        let confirmed = self.records.len() - (self.last_issued - self.last_stored) as usize;
        let mut kept = BTreeMap::new();
        for record in &self.records[..confirmed] {
            let key = match record {
                Record::Application(record) => Ok(record.submission.id.attempt(0)),
                Record::Attempt(record) => Ok(record.id),
                Record::AmRmKeys { .. } => Err("keys".to_owned()),
                Record::Labels(_) => Err("labels".to_owned()),
                Record::Attributes(_) => Err("attributes".to_owned()),
                Record::KnownNodes(_) => Err("nodes".to_owned()),
                Record::Reservation(reservation) => Err(reservation.id.to_string()),
                Record::RemoveReservation { id, .. } => {
                    kept.remove(&Err(id.to_string()));
                    continue;
                }
                Record::Sla(record) if record.entry.is_none() => {
                    kept.remove(&Err(record.name.clone()));
                    continue;
                }
                Record::Sla(record) => Err(record.name.clone()),
                Record::QueueConf(_) => Err("queues".to_owned()),
                Record::Delegation(record) => match record {
                    DelegationRecord::Key { key, .. } => Err(format!("key {}", key.id)),
                    DelegationRecord::Token(live) => Err(format!("token {}", live.token.number)),
                    DelegationRecord::LastNumber(_) => Err("last token".to_owned()),
                    DelegationRecord::RemoveKey(id) => {
                        kept.remove(&Err(format!("key {id}")));
                        continue;
                    }
                    DelegationRecord::RemoveToken(number) => {
                        kept.remove(&Err(format!("token {number}")));
                        continue;
                    }
                },
                Record::RemoveAttempt(id) => {
                    kept.remove(&Ok(*id));
                    continue;
                }
                Record::RemoveApplication(id) => {
                    kept.retain(|key: &Result<AttemptId, _>, _| {
                        !key.as_ref().is_ok_and(|attempt| attempt.application == *id)
                    });
                    continue;
                }
            };
            kept.insert(key, record.clone());
        }
        kept.into_values().collect()
    }

    /// The node is told to register again, and does.
    pub fn resync(&mut self, host: &str) {
        assert!(self.try_beat(host).is_none(), "{host} is still known");
        self.register(host);
    }

    pub fn resync_all(&mut self) {
        let hosts: Vec<_> = self.nodes.keys().cloned().collect();
        hosts.iter().for_each(|host| self.resync(host));
    }

    /// The AM is told to register again, and does.
    pub fn rejoin(&mut self, am: &mut Am) -> Box<MasterRegistered> {
        let refusal = self.try_allocate(am, Allocate::default()).unwrap_err();
        assert_eq!(refusal, CallError::NotRegistered(am.attempt));
        am.response_id = 0;
        self.register_am(am).unwrap()
    }
}
