//! The node labels, each with its partition.

use maud::html;
use ryarn_cluster::{GetTotals, ListPartitions};
use ryarn_conf::{MEMORY, VCORES};

use super::nodes::LABEL;
use super::parts::address::Address;
use super::parts::frame::{Section, View};
use super::parts::text;
use super::parts::widgets::{brief, partition_name, use_of};
use super::reader::Reader;
use crate::WebError;

pub async fn show(reader: Reader) -> Result<View, WebError> {
    let partitions = reader.ask(ListPartitions).await?;
    let totals = reader.ask(GetTotals).await?;
    let usage = |label| {
        let found = totals.partitions.iter().find(|it| it.label == label);
        found.map(|it| it.usage.clone()).unwrap_or_default()
    };
    let to = |section: Section| Address::new(section.path);
    Ok(Section::LABELS.view(html! {
        h1 { "Node labels" }
        section.card {
            table {
                thead { tr {
                    th { "Partition" } th.number { "Nodes" } th { "Memory" } th.minor { "Vcores" }
                    th.number.minor { "Containers" } th.number.minor { "Wanted" }
                } }
                tbody { @for it in &partitions {
                    @let usage = usage(it.label.clone());
                    tr {
                        th scope="row" {
                            a href=(to(Section::QUEUES).with("partition", &it.label)) { (brief(partition_name(&it.label))) }
                            small {
                                @if it.label.is_empty() { "Nodes without a label" }
                                @else if it.is_exclusive { "Exclusive" } @else { "Lends its idle room" }
                            }
                        }
                        td.number { a href=(to(Section::NODES).with(LABEL, &it.label)) { (text::count(it.nodes)) } }
                        td { (use_of(MEMORY, usage.used[MEMORY], it.total[MEMORY])) }
                        td.minor { (use_of(VCORES, usage.used[VCORES], it.total[VCORES])) }
                        td.number.minor { (text::count(usage.containers)) }
                        td.number.minor { (text::count(usage.pending_containers)) }
                    }
                } }
            }
            @if !reader.settings.labels.enabled {
                p.soft { "Labels are off. See " code { "yarn.node-labels.enabled" } "." }
            }
        }
    }))
}
