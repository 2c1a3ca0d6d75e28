//! The lines of `show`.

use std::collections::BTreeMap;

use crate::{Columns, Container, Queue, Report, Shares, Size};

/// An application's line of `show`, read back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holding {
    pub name: String,
    pub queue: String,
    /// The size of each container.
    pub containers: Vec<Size>,
}

impl Holding {
    /// `None` for an application that has ended.
    pub fn read(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let (name, _state, queue) = (words.next()?, words.next()?, words.next()?);
        let group = |word: &str| {
            let (count, size) = word.split('@').next()?.split_once('x')?;
            Some(vec![size.parse::<Size>().ok()?; count.parse().ok()?])
        };
        Some(Self {
            name: name.to_owned(),
            queue: queue.to_owned(),
            containers: words.filter_map(group).flatten().collect(),
        })
    }
}

pub fn application(
    name: &str,
    report: &Report,
    held: &[Container],
    headroom: Option<Size>,
    columns: Columns,
) -> String {
    let mut line =
        format!("{name} {} {} {}", report.state, report.queue, containers(held, columns.nodes));
    if report.reserved != Size::default() {
        line += &format!(" reserved={}", report.reserved);
    }
    if let Some(mut headroom) = headroom {
        // Where only memory is counted, stock lets the vcores go below zero.
        headroom.vcores = headroom.vcores.max(0);
        line += &format!(" headroom={headroom}");
    }
    if columns.priority {
        line += &format!(" priority={}", report.priority);
    }
    if columns.lifetime {
        // In hours, so that the time a scenario takes does not show.
        let hours = report.remaining_s.map(|seconds| format!("{}h", seconds.div_ceil(3600)));
        line += &format!(" lifetime={}", hours.as_deref().unwrap_or("unlimited"));
    }
    line
}

/// Such as `3x1024/1 1x2048/2`, or with nodes `3x1024/1@n1`.
pub fn containers(containers: &[Container], by_node: bool) -> String {
    let mut counts = BTreeMap::new();
    for container in containers {
        *counts.entry((by_node.then_some(container.node), &container.size)).or_insert(0) += 1;
    }
    let groups = counts.into_iter().map(|((node, size), count)| match node {
        Some(node) => format!("{count}x{size}@n{}", node + 1),
        None => format!("{count}x{size}"),
    });
    let groups: Vec<_> = groups.collect();
    if groups.is_empty() { "none".to_owned() } else { groups.join(" ") }
}

/// For a label, only the queues that are guaranteed some of it.
pub fn queues(mut queues: Vec<Queue>, partition: &str) -> Vec<String> {
    let has_none = |queue: &Queue| matches!(&queue.shares, Shares::Capacity { effective_minimum, .. } if effective_minimum.memory_mb == 0);
    queues.retain(|queue| partition.is_empty() || !has_none(queue));
    queues.sort_by(|a, b| a.path.cmp(&b.path));
    queues
        .iter()
        .map(|queue| format!("{} {}{}", queue.path, queue.state, shares(&queue.shares)))
        .collect()
}

fn shares(shares: &Shares) -> String {
    let percent = |fraction: &f32| format!("{:.2}%", fraction * 100.0);
    match shares {
        Shares::Capacity { capacity, maximum_capacity, effective_minimum, effective_maximum } => {
            format!(
                " capacity={} {effective_minimum} maximum={} {effective_maximum}",
                percent(capacity),
                percent(maximum_capacity)
            )
        }
        Shares::Fair { weight, minimum_mb, maximum_mb, steady, share, max_running_apps } => {
            let apps = if *max_running_apps == i32::MAX {
                String::new()
            } else {
                format!(" apps={max_running_apps}")
            };
            format!(
                " weight={weight} min={minimum_mb} max={maximum_mb} steady={steady} share={}{apps}",
                percent(share)
            )
        }
        Shares::Fifo => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_back() {
        let holding = Holding::read(
            "job RUNNING root.x 2x1024/1@n1 1x2048/2,gpu=1@n2 reserved=2048/1 headroom=0/0",
        )
        .unwrap();
        let sizes: Vec<_> = holding.containers.iter().map(Size::to_string).collect();
        assert_eq!(holding.queue, "root.x");
        assert_eq!(sizes, ["1024/1", "1024/1", "2048/2,gpu=1"]);
        assert_eq!(Holding::read("job KILLED"), None);
    }
}
