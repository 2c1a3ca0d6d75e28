//! The grammar of each step.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::Parser;
use super::words::Words;
use crate::{Application, Change, Columns, Node, Request, Row, Selection, Size, Step};

/// The last part of a node's address is its number.
const MOST_NODES: usize = 254;

impl Parser {
    pub(super) fn step(&mut self, line: &str) -> Result<Step> {
        let mut all = Words::new(line);
        let words = &mut all;
        let step = match words.word("the step")? {
            "start" => {
                self.scenario.configuration = self.staged.clone();
                Step::Start
            }
            "refresh" => Step::Refresh(self.staged.clone()),
            "label" => Step::AddLabel {
                name: words.value("the label")?,
                is_exclusive: !words.flag("shared"),
            },
            "nodes" => self.nodes(words)?,
            "relabel" => Step::Relabel {
                node: self.node(words.word("the node")?)?,
                label: words.text("label"),
            },
            "remove" => Step::RemoveNode(self.node(words.word("the node")?)?),
            "submit" => self.submit(words)?,
            "ask" => self.ask(words)?,
            "request" => self.scheduling_request(words)?,
            "attribute" => self.attribute(words)?,
            "blacklist" => self.blacklist(words)?,
            "release" => Step::Release(self.selection(words)?),
            "complete" => Step::Complete(self.selection(words)?),
            "finish" => Step::Finish(self.app(words)?),
            verb @ ("kill" | "move" | "priority" | "lifetime") => self.change(verb, words)?,
            "rounds" => {
                Step::Heartbeats { rounds: words.value("the number of rounds")?, nodes: None }
            }
            "heartbeat" => {
                Step::Heartbeats { rounds: 1, nodes: Some(self.node_list(words.rest())?) }
            }
            "settle" => Step::Settle,
            "wait" => Step::Wait { seconds: words.value("the seconds")? },
            "show" => show(words),
            other => bail!("there is no step `{other}`"),
        };
        all.end()?;
        Ok(step)
    }

    fn nodes(&mut self, words: &mut Words) -> Result<Step> {
        let count: u8 = words.value("the number of nodes")?;
        let size: Size = words.value("the size")?;
        let rack = words.text("rack").unwrap_or("/default-rack".to_owned());
        let label = words.text("label");
        let nodes = &mut self.scenario.nodes;
        let added = nodes.len()..nodes.len() + usize::from(count);
        ensure!(added.end <= MOST_NODES, "a scenario can have at most {MOST_NODES} nodes");
        nodes.extend(added.clone().map(|index| Node {
            host: format!("127.1.0.{}", index + 1),
            rack: rack.clone(),
            size: size.clone(),
            label: label.clone(),
        }));
        Ok(Step::AddNodes(added))
    }

    fn submit(&mut self, words: &mut Words) -> Result<Step> {
        let name: String = words.value("the application's name")?;
        let applications = &mut self.scenario.applications;
        ensure!(applications.iter().all(|it| it.name != name), "{name} was submitted before");
        applications.push(Application {
            name,
            user: words.text("user").unwrap_or("alice".to_owned()),
            queue: words.text("queue").unwrap_or("default".to_owned()),
            priority: words.option("priority")?,
            tags: words.list("tags").into_iter().map(str::to_owned).collect(),
            label: words.text("label"),
            lifetime_s: words.option("lifetime")?,
            am: words.option("am")?,
            constraints: super::constraints::registered(words)?,
        });
        Ok(Step::Submit(applications.len() - 1))
    }

    fn ask(&self, words: &mut Words) -> Result<Step> {
        let app = self.unmanaged_app(words)?;
        let last = Row {
            count: words.value("the count")?,
            size: words.value("the size")?,
            priority: words.option("priority")?.unwrap_or(1),
            request_id: words.option("id")?.unwrap_or(-1),
            place: self.place(&words.text("row").unwrap_or("*".to_owned()))?,
            relax_locality: !words.flag("strict"),
            label: words.text("label"),
        };
        // As Hadoop's client does: rows for the places named, and for the racks of the hosts.
        let named = words
            .list("on")
            .into_iter()
            .map(|name| self.place(name))
            .collect::<Result<BTreeSet<_>>>()?;
        let nodes = self.scenario.nodes.iter().filter(|node| named.contains(&node.host));
        let inferred: BTreeSet<_> =
            nodes.map(|node| &node.rack).filter(|rack| !named.contains(*rack)).collect();
        let row = |place: &String, relax_locality| Row {
            place: place.clone(),
            relax_locality,
            label: None,
            ..last.clone()
        };
        let mut rows: Vec<_> = named.iter().map(|place| row(place, true)).collect();
        rows.extend(inferred.into_iter().map(|rack| row(rack, last.relax_locality)));
        rows.push(last);
        Ok(Step::Allocate { app, request: Request { rows, ..Request::default() } })
    }

    fn blacklist(&self, words: &mut Words) -> Result<Step> {
        let app = self.unmanaged_app(words)?;
        let mut places = |option| {
            words.list(option).into_iter().map(|name| self.place(name)).collect::<Result<_>>()
        };
        let request = Request {
            blacklist_additions: places("add")?,
            blacklist_removals: places("remove")?,
            ..Request::default()
        };
        Ok(Step::Allocate { app, request })
    }

    fn selection(&self, words: &mut Words) -> Result<Selection> {
        Ok(Selection {
            app: self.unmanaged_app(words)?,
            count: if words.flag("all") { usize::MAX } else { words.value("the count")? },
            node: words.text("on").map(|name| self.node(&name)).transpose()?,
        })
    }

    fn change(&self, verb: &str, words: &mut Words) -> Result<Step> {
        let app = self.app(words)?;
        let change = match verb {
            "move" => Change::Move { queue: words.value("the queue")? },
            "priority" => Change::Priority(words.value("the priority")?),
            "lifetime" => Change::Lifetime { seconds: words.value("the seconds")? },
            _ => Change::Kill,
        };
        let owner = || self.scenario.applications[app].user.clone();
        Ok(Step::Change { app, user: words.text("user").unwrap_or_else(owner), change })
    }

    fn app(&self, words: &mut Words) -> Result<usize> {
        let name = words.word("the application")?;
        let found = self.scenario.applications.iter().position(|it| it.name == name);
        found.with_context(|| format!("no application is named {name}"))
    }

    pub(super) fn unmanaged_app(&self, words: &mut Words) -> Result<usize> {
        let app = self.app(words)?;
        ensure!(
            self.scenario.applications[app].am.is_none(),
            "a managed AM never starts, so it makes no calls"
        );
        Ok(app)
    }

    pub(super) fn node(&self, name: &str) -> Result<usize> {
        let index = || name.strip_prefix('n')?.parse::<usize>().ok()?.checked_sub(1);
        let found = index().filter(|&index| index < self.scenario.nodes.len());
        found.with_context(|| format!("there is no node {name}"))
    }

    fn node_list(&self, names: Vec<&str>) -> Result<Vec<usize>> {
        ensure!(!names.is_empty(), "the nodes are missing");
        names.into_iter().map(|name| self.node(name)).collect()
    }

    fn place(&self, name: &str) -> Result<String> {
        if name == "*" || name.starts_with('/') {
            return Ok(name.to_owned());
        }
        Ok(self.scenario.nodes[self.node(name)?].host.clone())
    }
}

fn show(words: &mut Words) -> Step {
    if words.flag("queues") {
        return Step::ShowQueues { partition: words.text("label").unwrap_or_default() };
    }
    if words.flag("preempted") {
        return Step::ShowPreempted;
    }
    if words.flag("received") {
        return Step::ShowReceived;
    }
    Step::Show(Columns {
        nodes: words.flag("nodes"),
        headroom: words.flag("headroom"),
        priority: words.flag("priority"),
        lifetime: words.flag("lifetime"),
    })
}
