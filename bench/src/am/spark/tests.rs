use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::am::testing::{SIZE, World, seconds, topology};
use crate::am::{Job, Locality};

fn job(datasets: Vec<Dataset>, locality_wait: Duration) -> SparkJob {
    SparkJob { datasets, executors: 6, slots: 2, size: SIZE, replicas: 1, locality_wait }
}

/// Tasks take whole seconds, so a look once a second sees each of them.
fn random_graph(random: &mut fastrand::Rng) -> Vec<Dataset> {
    let mut datasets: Vec<Dataset> = Vec::new();
    for index in 0..random.usize(1..12) {
        let mut dataset = Dataset {
            partitions: [3, 20][random.usize(..2)],
            time: seconds(random.u64(1..4)),
            cached: random.bool(),
            ..Dataset::default()
        };
        for parent in (0..index).filter(|_| random.u8(..3) == 0).collect::<Vec<_>>() {
            match datasets[parent].partitions == dataset.partitions && random.bool() {
                true => dataset.narrow.push(parent),
                false => dataset.shuffle.push(parent),
            }
        }
        datasets.push(dataset);
    }
    datasets
}

/// Every dataset that is shuffled on some path to `dataset`.
fn shuffled_ancestors(datasets: &[Dataset], dataset: usize) -> BTreeSet<usize> {
    let Dataset { narrow, shuffle, .. } = &datasets[dataset];
    let parents = narrow.iter().chain(shuffle);
    let above = parents.flat_map(|&parent| shuffled_ancestors(datasets, parent));
    above.chain(shuffle.iter().copied()).collect()
}

fn start_executor(spark: &mut Spark, now: Duration, executor: ExecutorId, node: NodeIndex) {
    let assigned =
        Assigned { task: executor, container: executor as i64, node, locality: Locality::Any };
    spark.granted(now, assigned);
}

#[test]
fn no_stage_starts_before_its_parents_end() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let job = job(random_graph(&mut random), seconds(random.u64(..3)));
        let mut spark = Spark::new(&job, &topology(8, 2), random.fork());
        // By stage and partition, the end of the latest try.
        let mut ends = BTreeMap::new();
        for now in (0..).map(seconds) {
            assert!(now < seconds(10_000), "seed {seed} does not finish");
            let executor = random.usize(..6);
            if spark.backend.node(executor).is_none() {
                start_executor(&mut spark, now, executor, random.u32(..8));
            } else if random.u8(..8) == 0 {
                spark.ended(now, executor, false);
            }
            spark.advance(now, &mut Vec::new());
            for &(end, task) in &spark.backend.running {
                ends.insert((task.stage, task.partition), end);
                for parent in shuffled_ancestors(&job.datasets, task.stage) {
                    let has_ended = |part| ends.get(&(parent, part)).is_some_and(|&end| end <= now);
                    let mut partitions = 0..job.datasets[parent].partitions;
                    assert!(partitions.all(has_ended), "seed {seed}: {task:?}");
                }
            }
            if spark.is_finished() {
                break;
            }
        }
        let result = job.datasets.len() - 1;
        let stages = shuffled_ancestors(&job.datasets, result);
        let stages = stages.into_iter().chain([result]);
        let tasks: u32 = stages.map(|stage| job.datasets[stage].partitions).sum();
        assert_eq!(ends.len(), tasks as usize, "seed {seed}");
    }
}

fn locality(wait: Duration, rounds: u32) -> LocalityCounts {
    let mut total = LocalityCounts::default();
    for seed in 0..20 {
        let job = job(Dataset::iterative(60, seconds(2), rounds), wait);
        let mut spark = Spark::new(&job, &topology(6, 3), fastrand::Rng::with_seed(seed));
        (0..6).for_each(|node| start_executor(&mut spark, seconds(0), node as usize, node));
        spark.advance(seconds(10_000), &mut Vec::new());
        assert!(spark.is_finished());
        total.add(spark.take_locality());
    }
    total
}

#[test]
fn a_longer_locality_wait_raises_the_share_of_local_tasks() {
    let [none, short, long] = [0, 1500, 3000].map(|ms| locality(Duration::from_millis(ms), 1));
    let shares = [none, short, long].map(|counts| counts.local_share().unwrap());
    assert!(shares[0] < shares[2] && shares.is_sorted(), "{shares:?}");
    assert_eq!(shares[2], 1.0);
    assert!(none.any > 0 && short.rack_local > 0 && short.any == 0);
}

#[test]
fn later_rounds_run_where_the_input_is_cached() {
    let expected = LocalityCounts {
        process_local: 20 * 120,
        node_local: 20 * 60,
        no_preference: 20 * 18,
        ..LocalityCounts::default()
    };
    assert_eq!(locality(seconds(3), 3), expected);
}

#[test]
fn a_lost_executor_is_replaced_and_all_are_released_at_the_end() {
    let job = job(Dataset::iterative(60, seconds(2), 2), seconds(3));
    let mut world = World::new(&Job::Spark(job), 8, 100);
    (0..4).for_each(|_| world.step());
    world.lose_a_container();
    world.finish();
    assert_eq!(world.starts.len(), 7);
    assert!(world.running.is_empty());
}
