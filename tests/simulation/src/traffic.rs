//! What can be seen of the ResourceManager from outside.

use std::fmt;

use ryarn_cluster::{AmLaunch, AttemptId, CallError, Caller, ContainerId, Reply, Request};

/// Something that reaches or leaves the ResourceManager. A reply may yet be lost on its way.
#[derive(Clone, Copy, Debug)]
pub enum Traffic<'a> {
    /// It is active, with the scenario's configuration of this index.
    Started {
        configuration: usize,
    },
    Crashed,
    /// A call has arrived.
    Asked {
        request: &'a Request,
    },
    Answered {
        caller: &'a Caller,
        request: &'a Request,
        result: &'a Result<Reply, CallError>,
    },
    /// It asks a node to start an AM.
    Launch(&'a AmLaunch),
    /// It hears that this has failed.
    LaunchFailed(AttemptId),
    /// It asks a node to stop an AM.
    Stop(ContainerId),
}

/// Watches a run.
pub trait Observer {
    /// `now_ms` counts from the start of the run. An error ends the run.
    fn observe(&mut self, now_ms: u64, traffic: Traffic<'_>) -> Result<(), String>;
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// From the start of the run.
    pub at_ms: u64,
    pub fault: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {} ms: {}", self.at_ms, self.fault)
    }
}

impl<F: FnMut(u64, Traffic<'_>)> Observer for F {
    fn observe(&mut self, now_ms: u64, traffic: Traffic<'_>) -> Result<(), String> {
        self(now_ms, traffic);
        Ok(())
    }
}

/// Nobody.
impl Observer for () {
    fn observe(&mut self, _: u64, _: Traffic<'_>) -> Result<(), String> {
        Ok(())
    }
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn observe(&mut self, now_ms: u64, traffic: Traffic<'_>) -> Result<(), String> {
        self.0.observe(now_ms, traffic)?;
        self.1.observe(now_ms, traffic)
    }
}
