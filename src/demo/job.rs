//! The demo's application: one command, run in a number of containers.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Context;
use hadoop_proto::yarn::{
    ContainerLaunchContextProto, LocalResourceProto, LocalResourceTypeProto,
    LocalResourceVisibilityProto, StringLocalResourceMapProto, UrlProto,
};
use nm_shim::RealNode;
use ryarn_server::BoundAddresses;

use super::CONTAINER_MB;
use super::master::{Master, POLL};
use super::screen::Screen;

const SCRIPT: &str = "command.sh";

pub struct Job {
    command: String,
    containers: i32,
    launch_context: ContainerLaunchContextProto,
}

impl Job {
    /// The command travels as a file in `dir`, because YARN would expand it twice on its way.
    pub fn new(words: &[String], containers: i32, dir: &Path) -> anyhow::Result<Self> {
        let command = match words {
            [script] => script.clone(),
            _ => words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "),
        };
        let path = std::path::absolute(dir.join(SCRIPT))?;
        std::fs::write(&path, &command).with_context(|| format!("cannot write {path:?}"))?;
        let path = path.to_str().with_context(|| format!("{path:?} is not UTF-8"))?;
        let script = LocalResourceProto {
            resource: Some(UrlProto {
                scheme: Some("file".to_owned()),
                file: Some(path.to_owned()),
                ..UrlProto::default()
            }),
            r#type: Some(LocalResourceTypeProto::File.into()),
            visibility: Some(LocalResourceVisibilityProto::Application.into()),
            ..LocalResourceProto::default()
        };
        let launch_context = ContainerLaunchContextProto {
            local_resources: vec![StringLocalResourceMapProto {
                key: Some(SCRIPT.to_owned()),
                value: Some(script),
            }],
            command: vec![format!("exec /bin/bash {SCRIPT}")],
            ..ContainerLaunchContextProto::default()
        };
        Ok(Self { command, containers, launch_context })
    }

    /// Runs it to its end. True if every container succeeded.
    pub async fn run(
        &self,
        addresses: BoundAddresses,
        nodes: &[RealNode],
        screen: &mut Screen,
    ) -> anyhow::Result<bool> {
        let mut master = Master::submit(addresses.client, addresses.scheduler).await?;
        screen.step("Application", format_args!("{} is running", master.application))?;
        screen.step("Command", format_args!("{}\n", self.command))?;

        master.ask(self.containers, CONTAINER_MB);
        let mut places = HashMap::new();
        while screen.ended() < self.containers {
            let progress = screen.ended() as f32 / self.containers as f32;
            let reply = master.allocate(progress).await?;
            for container in &reply.allocated_containers {
                let is_its_node = |node: &RealNode| container.node_id.as_ref() == Some(node.id());
                let index = nodes.iter().position(is_its_node);
                places.insert(container.id, index.context("a stranger joined the cluster")?);
                master.launch(container, &self.launch_context).await?;
            }
            for status in &reply.completed_container_statuses {
                if let Some(index) = places.remove(&status.container_id) {
                    let logs = nodes[index].log_dir(&status.container_id.unwrap_or_default());
                    screen.container(index + 1, status, &logs)?;
                }
            }
            tokio::time::sleep(POLL).await;
        }
        let final_status = master.finish(screen.failed() == 0).await?;
        screen.result(final_status)?;
        Ok(screen.failed() == 0)
    }
}

/// One word, as bash reads it.
fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+:,@%".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
