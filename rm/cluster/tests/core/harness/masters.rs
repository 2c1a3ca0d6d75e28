//! Pretend AMs.

use std::sync::Arc;

use super::*;

pub struct Am {
    pub attempt: AttemptId,
    pub key_id: i32,
    pub response_id: i32,
    container: Option<Grant>,
}

impl Am {
    /// One that runs outside the cluster.
    pub fn new(attempt: AttemptId) -> Self {
        Self { attempt, key_id: FIRST_KEY_IDS[0], response_id: 0, container: None }
    }

    pub fn of(launch: &AmLaunch) -> Self {
        let container = launch.am.container.clone();
        Self {
            attempt: container.id.attempt(),
            key_id: launch.am_rm_key.id,
            response_id: 0,
            container: Some(container),
        }
    }

    pub fn id(&self) -> ApplicationId {
        self.attempt.application
    }

    pub fn container(&self) -> &Grant {
        self.container.as_ref().unwrap()
    }

    pub fn caller(&self) -> Caller {
        Caller::Master { attempt: self.attempt, key_id: self.key_id }
    }
}

impl World {
    pub fn submit(&mut self, submission: Submission) -> ApplicationId {
        let id = submission.id;
        self.call_as(user(&submission.user), submit(submission)).unwrap();
        id
    }

    /// Submits an application, and takes it as far as RUNNING.
    pub fn start(&mut self, submission: Submission) -> Am {
        let is_unmanaged = submission.is_unmanaged();
        let id = self.submit(submission);
        let am = if is_unmanaged { Am::new(id.attempt(1)) } else { self.launch() };
        self.register_am(&am).unwrap();
        am
    }

    /// The AM of the latest launch, which is left unanswered.
    pub fn take_launch(&mut self) -> Am {
        Am::of(&self.launches.pop().expect("no AM is being launched"))
    }

    pub fn answer_launch(&mut self, am: &Am, result: Result<(), &str>) {
        self.handle(Event::AmLaunched { attempt: am.attempt, result: result.map_err(Into::into) });
    }

    /// Lets the latest launch succeed. The AM has yet to register.
    pub fn launch(&mut self) -> Am {
        let am = self.take_launch();
        self.answer_launch(&am, Ok(()));
        self.run(am.container());
        am
    }

    pub fn register_am(&mut self, am: &Am) -> Result<Box<MasterRegistered>, CallError> {
        self.call_as(am.caller(), RegisterMaster::default())
    }

    pub fn try_allocate(
        &mut self,
        am: &mut Am,
        call: Allocate,
    ) -> Result<Arc<Allocation>, CallError> {
        let reply = self.call_as(am.caller(), Allocate { response_id: am.response_id, ..call })?;
        am.response_id = reply.response_id;
        Ok(reply)
    }

    pub fn allocate(&mut self, am: &mut Am, call: Allocate) -> Arc<Allocation> {
        self.try_allocate(am, call).unwrap()
    }

    pub fn pull(&mut self, am: &mut Am) -> Arc<Allocation> {
        self.allocate(am, Allocate::default())
    }

    /// The containers that come in the reply to these asks.
    pub fn ask(&mut self, am: &mut Am, asks: impl Into<Vec<Ask>>) -> Vec<Grant> {
        self.allocate(am, asking(asks)).grants.containers.clone()
    }

    /// One more container, running.
    pub fn task(&mut self, am: &mut Am) -> Grant {
        let container = self.ask(am, [anywhere(1)]).remove(0);
        self.run(&container);
        container
    }

    /// `count` nodes of 8 GB, and a registered AM that takes none of that.
    pub fn with_am(pairs: Pairs, count: usize) -> (Self, Am) {
        let mut world = Self::with_nodes(pairs, count, 8);
        let am = world.start(unmanaged(1));
        (world, am)
    }
}
