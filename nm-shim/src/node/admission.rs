//! Checks tokens, and starts the containers that pass.

use std::sync::Arc;

use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::server::TokenGrant;
use hadoop_proto::token::Signer;
use hadoop_proto::yarn::{
    ApplicationAttemptIdProto, ContainerIdProto, ContainerLaunchContextProto,
    ContainerTokenIdentifierProto, NmTokenIdentifierProto,
};
use hadoop_proto::{Exception, Message, RemoteError};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::container::{Container, Key};
use super::{Node, Standing, State, now_ms};
use crate::{LaunchedContainer, Run};

/// A container takes no further signal while it has this many to pass on.
const MAX_WAITING_SIGNALS: usize = 16;

impl Node {
    /// The password that goes with an NM token for this node.
    pub fn authenticate(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        let token = NmTokenIdentifierProto::decode(identifier)
            .map_err(|_| Exception::InvalidToken.with("the token is not an NM token"))?;
        let attempt = token.app_attempt_id.unwrap_or_default();
        if token.node_id.as_ref() != Some(&self.id) {
            let (meant, here) = (token.node_id.unwrap_or_default(), &self.address);
            let message = format!("the NM token of {attempt} is for {meant}, not for {here}");
            return Err(Exception::InvalidToken.with(message));
        }
        let state = self.state();
        let signer = state.nm_signer(attempt, token.key_id()).ok_or_else(|| {
            let message = format!("the NM token of {attempt} was signed with an unknown key");
            Exception::InvalidToken.with(message)
        })?;
        Ok(TokenGrant {
            password: signer.sign(identifier).to_vec(),
            user: attempt.to_string(),
            real_user: None,
        })
    }

    /// Starts a container for the holder of the NM token `caller`.
    pub fn launch(
        self: &Arc<Self>,
        caller: &NmTokenIdentifierProto,
        token: &TokenProto,
        context: ContainerLaunchContextProto,
    ) -> Result<LaunchedContainer, RemoteError> {
        let grant = self.counting_refusal(read(token))?;
        let id = grant.container_id.unwrap_or_default();
        let (key, attempt) = (Key::from(&id), caller.app_attempt_id.unwrap_or_default());
        let mut state = self.state();
        let verdict = (self.verify(&state, token, &grant))
            .and_then(|()| Self::check_owner(caller, &id))
            .and_then(|()| state.check_start(&id))
            .and_then(|()| self.check_services(&context));
        self.counting_refusal(verdict)?;

        let (sender, orders) = mpsc::channel(MAX_WAITING_SIGNALS);
        let mut container = Container::new(&grant, &token.identifier, &self.attributes);
        container.orders = Some(sender);
        self.add(&mut state, key, container);
        state.remember_start(key, grant.expiry_time_stamp());
        state.remember_nm_key(attempt, caller.key_id());
        Ok(LaunchedContainer { id, grant, context, node: Arc::clone(self), orders })
    }

    /// Starts a container that nothing runs.
    pub fn simulate(&self, token: &TokenProto, run: Run, verify: bool) -> Result<(), RemoteError> {
        let grant = self.counting_refusal(read(token))?;
        let id = grant.container_id.unwrap_or_default();
        let mut container = Container::new(&grant, &token.identifier, &self.attributes);
        container.deadline = run.time.and_then(|time| Instant::now().checked_add(time));
        container.exit_status = run.exit_status;
        let mut state = self.state();
        if verify {
            self.counting_refusal(self.verify(&state, token, &grant))?;
        }
        self.counting_refusal(state.check_start(&id))?;
        self.add(&mut state, (&id).into(), container);
        Ok(())
    }

    /// Whether `caller` may touch the container. Any attempt of its application may, because
    /// containers can outlive the attempt that asked for them.
    pub fn check_owner(
        caller: &NmTokenIdentifierProto,
        id: &ContainerIdProto,
    ) -> Result<(), RemoteError> {
        let attempt = caller.app_attempt_id.unwrap_or_default();
        if attempt.application_id == Some(Key::from(id).application) {
            return Ok(());
        }
        Err(Exception::Yarn.with(format!("{id} does not belong to the application of {attempt}")))
    }

    pub(super) fn verify(
        &self,
        state: &State,
        token: &TokenProto,
        grant: &ContainerTokenIdentifierProto,
    ) -> Result<(), RemoteError> {
        let id = grant.container_id.unwrap_or_default();
        let refuse =
            |class: Exception, why: &str| Err(class.with(format!("the token of {id} {why}")));
        let Some(signer) = state.container_keys.signer(grant.master_key_id()) else {
            return refuse(Exception::InvalidToken, "was signed with an unknown key");
        };
        if !signer.verify(&token.identifier, &token.password) {
            return refuse(Exception::InvalidToken, "has a wrong signature");
        }
        if grant.nm_host_addr() != self.address {
            let why = format!("is for {}, not for {}", grant.nm_host_addr(), self.address);
            return refuse(Exception::InvalidToken, &why);
        }
        let overdue_ms = now_ms().saturating_sub(grant.expiry_time_stamp());
        if overdue_ms > 0 {
            let why = format!("expired {overdue_ms} ms ago by this node's clock");
            return refuse(Exception::Yarn, &why);
        }
        if grant.rm_identifier() != state.rm_identifier {
            return refuse(Exception::InvalidContainer, "is from another ResourceManager");
        }
        Ok(())
    }

    /// A process that counts on a shuffle service would fail much later, and less clearly.
    fn check_services(&self, context: &ContainerLaunchContextProto) -> Result<(), RemoteError> {
        match context.service_data.first() {
            Some(service) if self.processes.is_some() => Err(Exception::InvalidAuxService
                .with(format!("this node has no auxiliary service {:?}", service.key()))),
            _ => Ok(()),
        }
    }

    fn add(&self, state: &mut State, key: Key, container: Container) {
        state.applications.entry(key.application).or_default();
        state.used_mb = state.used_mb.wrapping_add(container.memory_mb);
        state.running.insert(key, container);
        self.recorder.started.add_one();
        if !self.make_room(state) {
            self.recorder.overcommitted.add_one();
        }
    }

    fn counting_refusal<T>(&self, outcome: Result<T, RemoteError>) -> Result<T, RemoteError> {
        outcome.inspect_err(|_| self.recorder.refused.add_one())
    }
}

impl State {
    fn check_start(&self, id: &ContainerIdProto) -> Result<(), RemoteError> {
        if self.standing == Standing::Closed {
            return Err(Exception::Yarn.with(format!("{id} cannot start: the node has shut down")));
        }
        if self.standing == Standing::Registering {
            // The registration under way does not list it, so its room would be granted again.
            let message = format!("{id} cannot start: the node is registering");
            return Err(Exception::NmNotYetReady.with(message));
        }
        if self.knows(&id.into()) {
            return Err(Exception::Yarn.with(format!("{id} has been started before")));
        }
        Ok(())
    }

    fn nm_signer(&self, attempt: ApplicationAttemptIdProto, key_id: i32) -> Option<&Signer> {
        self.nm_keys.signer(key_id).or_else(|| {
            let kept = &self.applications.get(&attempt.application_id?)?.nm_keys;
            let wanted = (attempt.attempt_id(), key_id);
            Some(&kept.iter().find(|(a, k, _)| (*a, *k) == wanted)?.2)
        })
    }

    fn remember_nm_key(&mut self, attempt: ApplicationAttemptIdProto, key_id: i32) {
        let application = attempt.application_id.unwrap_or_default();
        if let Some(signer) = self.nm_keys.signer(key_id)
            && let Some(application) = self.applications.get_mut(&application)
        {
            let number = attempt.attempt_id();
            application.nm_keys.retain(|(other, ..)| *other != number);
            application.nm_keys.push((number, key_id, signer.clone()));
        }
    }

    fn remember_start(&mut self, key: Key, expiry_ms: i64) {
        // Sweeping only when the table would grow keeps the cost per start constant.
        if self.started.len() == self.started.capacity() {
            let now_ms = now_ms();
            self.started.retain(|_, expiry_ms| *expiry_ms >= now_ms);
            self.started.reserve(self.started.len());
        }
        self.started.insert(key, expiry_ms);
    }
}

pub(super) fn read(token: &TokenProto) -> Result<ContainerTokenIdentifierProto, RemoteError> {
    let grant = ContainerTokenIdentifierProto::decode(&*token.identifier).ok();
    (grant.filter(|grant| grant.container_id.is_some()))
        .ok_or_else(|| Exception::InvalidToken.with("the container token is missing or unreadable"))
}
