//! Gangs, under Capacity and under Fair.

mod constraints;
mod limits;
mod mishaps;
mod requests;
mod rules;
mod turns;

use crate::harness::*;

type Policy = Vec<(&'static str, &'static str)>;

const NO_USER_LIMIT: (&str, &str) = ("yarn.scheduler.capacity.user-limit-factor", "100");
const MONITOR: (&str, &str) = ("yarn.resourcemanager.scheduler.monitor.enable", "true");
const FAIR_PREEMPTION: (&str, &str) = ("yarn.scheduler.fair.preemption", "true");
const BY_NAME: (&str, &str) = ("yarn.scheduler.fair.user-as-default-queue", "false");
const FAIR_QUEUES: &str = "<queueMaxAMShareDefault>-1</queueMaxAMShareDefault>
    <queue name='default'/><queue name='other'/>";

fn capacity(more: Pairs<'static>) -> Policy {
    [TWO_QUEUES, &[NO_USER_LIMIT, ANY_NUMBER_OF_AMS], more].concat()
}

fn fair(allocations: &'static str, more: Pairs<'static>) -> Policy {
    [&[FAIR, BY_NAME, (ALLOCATIONS, allocations)], more].concat()
}

/// The equal queues `default` and `other`.
fn both(more: Pairs<'static>) -> [Policy; 2] {
    [capacity(more), fair(FAIR_QUEUES, more)]
}

fn gb(amount: i64) -> Resource {
    Resource::new(amount * 1024, 1)
}

/// `tags` are apart by commas.
fn tagged(submission: Submission, queue: &str, tags: &str) -> Submission {
    let tags = tags.split_terminator(',').map(Into::into).collect();
    Submission { queue: queue.into(), tags, ..submission }
}

impl World {
    /// Starts an unmanaged job that wants a gang of `wanted` containers.
    fn gang(&mut self, number: i32, queue: &str, wanted: usize, size_gb: i64) -> Job {
        let am = self.start(tagged(unmanaged(number), queue, &format!("gang={wanted}")));
        Job::new(am, wanted, gb(size_gb))
    }

    /// Works until a job has containers, which must be all that it wants. Gives the seconds.
    #[track_caller]
    fn until_started(&mut self, jobs: &mut [Job], index: usize, most_secs: u64) -> u64 {
        for secs in 1..=most_secs {
            self.work(1, jobs);
            if !jobs[index].held.is_empty() {
                assert_eq!(jobs[index].held.len(), jobs[index].wanted, "it has a part of its gang");
                return secs;
            }
        }
        panic!("it has not started: {}", self.report(jobs[index].am.id()).diagnostics);
    }

    /// What is granted to an application, whether or not its AM knows.
    fn kept_gb(&mut self, id: ApplicationId) -> i64 {
        self.report(id).usage.map_or(0, |usage| usage.used.memory_mb() / 1024)
    }

    fn held_nodes(&mut self) -> usize {
        self.call(ListHolds { from: None }).unwrap().rows.len()
    }

    #[track_caller]
    fn assert_says(&mut self, id: ApplicationId, parts: &[&str]) {
        let text = self.report(id).diagnostics;
        for part in parts {
            assert!(text.contains(part), "{part:?} is not in {text:?}");
        }
    }

    fn label(&mut self, hosts: &[&str], name: &str) {
        self.call(AddLabels { labels: vec![Label { name: name.into(), is_exclusive: true }] })
            .unwrap();
        let nodes = hosts.iter().map(|host| (self.node(host).id.clone(), name.into())).collect();
        self.call(ReplaceLabels { nodes, fail_on_unknown_nodes: true }).unwrap();
    }

    /// Starts an unmanaged job that has `count` containers of 1 GB, and wants no more.
    fn filler(&mut self, number: i32, queue: &str, count: usize) -> Job {
        let mut job = self.job(number, queue, 0, 1);
        self.grow(&mut job, count);
        job
    }

    /// A job's own steps may ask again for what is already on its way.
    fn grow(&mut self, job: &mut Job, count: usize) {
        job.wanted += count;
        job.call(self, asking([anywhere(count as u32)]));
        self.rounds(count);
        job.call(self, Allocate::default());
        assert_eq!(job.held.len(), job.wanted);
    }

    /// Ends so many of a job's containers, which it then no longer wants.
    fn shrink(&mut self, job: &mut Job, count: usize) {
        job.wanted -= count;
        job.held.iter().take(count).for_each(|it| self.node(&it.node.id.host).end(it.id, 0));
    }
}

/// Two nodes of 8 GB. A job keeps 12 GB, and a gang of 6 x 1 GB has gathered the other 4.
fn gathering(mut w: World) -> (World, Vec<Job>) {
    let mut jobs = vec![w.filler(1, "other", 12)];
    jobs.push(w.gang(2, "default", 6, 1));
    w.work(3, &mut jobs);
    assert_eq!((jobs[0].held_gb(), jobs[1].held_gb(), w.kept_gb(application(2))), (12, 0, 4));
    (w, jobs)
}
