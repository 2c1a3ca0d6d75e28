//! The jobs that are gangs, and those that have agreements.

use fastrand::Rng;

use super::pick;
use crate::{Agreement, Gang, Job, Place};

/// What every queue and user may hold beside an AM, of the nodes without a label.
const SURE_GB: u32 = 8;

/// Half of the gangs are cut to what is sure to fit. The others have little time.
pub(super) fn make_gang(rng: &mut Rng, job: &mut Job) {
    let can_fit = job.must_succeed || rng.bool();
    let gb = |job: &Job, group: usize| job.tasks[group].size.memory_mb() as u32 / 1024;
    let largest_gb = (0..job.tasks.len()).map(|group| gb(job, group)).max().unwrap_or(1);
    let tasks: u32 = job.tasks.iter().map(|tasks| tasks.count).sum();
    let most = if can_fit { SURE_GB / largest_gb } else { tasks };
    let size = rng.bool().then(|| rng.u32(1..=most.min(tasks)));
    if can_fit && size.is_none() {
        job.tasks.truncate(most as usize);
        let each = most / job.tasks.len() as u32;
        job.tasks.iter_mut().for_each(|tasks| tasks.count = tasks.count.min(each));
    }
    for tasks in job.tasks.iter_mut().filter(|_| can_fit) {
        match (&tasks.place, size) {
            (Place::Labelled(_), _) | (Place::Apart, Some(4..)) => tasks.place = Place::Anywhere,
            // However many nodes there are, three take the job.
            (Place::Apart, _) => tasks.count = tasks.count.min(3),
            _ => {}
        }
    }
    let timeout_ms = if can_fit { 3_600_000 } else { pick(rng, &[10_000, 60_000]) };
    job.gang = Some(Gang { size, timeout_ms, can_fit });
}

/// The last job is short, so that its agreement must be kept. The others may overrun.
pub(super) fn make_agreement(rng: &mut Rng, job: &mut Job) {
    job.blacklist.clear();
    job.tasks.iter_mut().for_each(|tasks| tasks.place = Place::Anywhere);
    if job.must_succeed || rng.bool() {
        job.tasks.truncate(1);
        job.tasks[0].count = rng.u32(1..=2);
        job.tasks[0].duration_ms = 2000;
    }
    job.agreement = Some(match job.must_succeed {
        true => Agreement { is_wide: false, deadline_ms: 900_000, budget_micros: None },
        false => Agreement {
            is_wide: rng.u8(..3) == 0,
            deadline_ms: pick(rng, &[20_000, 45_000, 90_000, 300_000]),
            budget_micros: pick(rng, &[None, None, Some(40_000)]),
        },
    });
}
