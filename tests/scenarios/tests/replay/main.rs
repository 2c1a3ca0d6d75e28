//! Replays the recorded scenarios on ryarn's core, with a virtual clock and no Java.
//!
//! `RYARN_SCENARIOS=NAME,...` selects scenarios by part of their name, and `RYARN_TRACE=1` traces.

mod calls;
mod convert;
mod core;

use std::collections::BTreeMap;

use ryarn_scenarios::{
    Case, Family, Holding, Side, Size, Step, check_each, is_selected, play, preempted,
};

use self::core::Virtual;

#[test]
fn written_scenarios_go_as_on_stock() {
    exactly(Family::Written, 60);
}

#[test]
fn generated_scenarios_go_as_on_stock() {
    exactly(Family::Generated, 200);
}

#[test]
fn pairs_of_jobs_go_as_on_stock() {
    exactly(Family::Pairs, 36);
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "../shared/conf-corpus is absent")]
fn public_files_give_stocks_queues() {
    exactly(Family::Corpus, 29);
}

/// The last two steps of each are `show` and `show preempted`.
#[test]
fn at_the_default_pace_preemption_gives_stocks_shares_with_no_more_kills() {
    let mut cases = load(Family::Written);
    cases.retain(|case| case.name.starts_with("preemption/"));
    let mut totals = [0; 2];
    check(cases, 20, |case| {
        let played = play(case, &mut Virtual::at_default_pace(), is_traced());
        let ([.., shown, count], [.., played_shown, played_count]) =
            (&case.outcomes[..], &played[..])
        else {
            return Err("it has too few steps".to_owned());
        };
        let [stock, ryarn] = [&count.stock, played_count].map(|it| preempted(it).expect("a count"));
        println!("{stock:3} on stock, {ryarn:3} on ryarn: {}", case.name);
        if shown.reason.is_none() {
            totals = [totals[0] + stock, totals[1] + ryarn];
        }
        within_a_container(&holdings(shown.expected(Side::Ryarn)), &holdings(played_shown))?;
        let allowed = preempted(count.expected(Side::Ryarn));
        (Some(ryarn) <= allowed).then_some(()).ok_or(format!("{ryarn} kills, not {stock}"))
    });
    println!("{:3} on stock, {:3} on ryarn, where the shares are the same", totals[0], totals[1]);
}

#[test]
fn at_the_default_pace_each_queue_is_within_a_container() {
    let mut cases = [Family::Written, Family::Generated].map(load).concat();
    cases.retain_mut(|case| {
        let show = show_after_asks_then_nodes(&case.scenario.steps);
        show.inspect(|show| case.scenario.steps.truncate(show + 1)).is_some()
    });
    check(cases, 100, |case| {
        let (recorded, played) = last_holdings(case);
        within_a_container(&recorded, &played)
    });
}

#[test]
fn at_the_default_pace_a_second_job_runs_wherever_it_does_on_stock() {
    let runs = |jobs: &[Holding]| {
        jobs.iter().any(|job| job.name == "second" && !job.containers.is_empty())
    };
    check(load(Family::Pairs), 36, |case| match last_holdings(case) {
        (recorded, played) if runs(&recorded) && !runs(&played) => {
            Err("the second job gets nothing".to_owned())
        }
        _ => Ok(()),
    });
}

fn exactly(family: Family, at_least: usize) {
    check(load(family), at_least, |case| {
        case.compare(&play(case, &mut Virtual::at_heartbeat_pace(), is_traced()), Side::Ryarn)
    });
}

fn load(family: Family) -> Vec<Case> {
    family.load().unwrap_or_else(|error| panic!("{error:#}"))
}

fn check(mut cases: Vec<Case>, at_least: usize, check: impl FnMut(&Case) -> Result<(), String>) {
    assert!(cases.len() >= at_least, "there are only {} scenarios", cases.len());
    let names = std::env::var("RYARN_SCENARIOS").unwrap_or_default();
    let names: Vec<_> = names.split_terminator(',').map(str::to_owned).collect();
    let mut all = Family::ALL.into_iter().flat_map(load);
    assert!(
        all.any(|case| is_selected(&case, &names)),
        "no scenario's name holds any of {names:?}"
    );
    cases.retain(|case| is_selected(case, &names));
    if let Err(report) = check_each(&cases, check) {
        panic!("\n{report}");
    }
}

fn is_traced() -> bool {
    std::env::var_os("RYARN_TRACE").is_some()
}

/// The first `show`, if it tells how a cluster settled whose nodes came after all the asks.
fn show_after_asks_then_nodes(steps: &[Step]) -> Option<usize> {
    let nodes = steps.iter().position(|step| matches!(step, Step::AddNodes(_)))?;
    let has_asks = steps[..nodes].iter().any(|step| matches!(step, Step::Allocate { .. }));
    let is_passive = |step: &&Step| matches!(step, Step::AddNodes(_) | Step::ShowQueues { .. });
    let settle = nodes + steps[nodes..].iter().take_while(is_passive).count();
    (has_asks && matches!(steps[settle..], [Step::Settle, Step::Show(_), ..])).then_some(settle + 1)
}

/// What the last step shows in the record, and at the default pace.
fn last_holdings(case: &Case) -> (Vec<Holding>, Vec<Holding>) {
    let played = play(case, &mut Virtual::at_default_pace(), is_traced());
    let last = played.len() - 1;
    assert_eq!(
        played[last].len(),
        case.outcomes[last].expected(Side::Ryarn).len(),
        "applications shown"
    );
    (holdings(case.outcomes[last].expected(Side::Ryarn)), holdings(&played[last]))
}

fn holdings(lines: &[String]) -> Vec<Holding> {
    lines.iter().filter_map(|line| Holding::read(line)).collect()
}

fn within_a_container(recorded: &[Holding], played: &[Holding]) -> Result<(), String> {
    let mut report = String::new();
    type Amount = fn(&Size) -> i64;
    let resources: [(_, Amount); 2] =
        [("MB", |size| size.memory_mb), ("vcores", |size| size.vcores)];
    for (unit, amount) in resources {
        let mut queues: BTreeMap<&str, [i64; 2]> = BTreeMap::new();
        for (side, holdings) in [recorded, played].into_iter().enumerate() {
            for holding in holdings {
                queues.entry(&holding.queue).or_default()[side] +=
                    holding.containers.iter().map(amount).sum::<i64>();
            }
        }
        let containers = recorded.iter().chain(played).flat_map(|holding| &holding.containers);
        let largest = containers.map(amount).max().unwrap_or(0);
        for (queue, [recorded, played]) in queues {
            if (recorded - played).abs() > largest {
                report += &format!(
                    "\n  {queue} has {played} {unit}, not {recorded} give or take {largest}"
                );
            }
        }
    }
    if report.is_empty() { Ok(()) } else { Err(report) }
}
