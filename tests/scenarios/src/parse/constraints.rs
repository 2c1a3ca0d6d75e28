//! The steps of placement constraints. They are YARN's messages from the start, so that the replay
//! reads them as the server does.

use anyhow::{Context, Error, Result};
use hadoop_proto::yarn::*;

use super::Parser;
use super::words::Words;
use crate::rpc::resource;
use crate::{Request, Step};

impl Parser {
    pub(super) fn scheduling_request(&self, words: &mut Words) -> Result<Step> {
        let app = self.unmanaged_app(words)?;
        let kind = match words.flag("opportunistic") {
            true => ExecutionTypeProto::Opportunistic,
            false => ExecutionTypeProto::Guaranteed,
        };
        let request = SchedulingRequestProto {
            resource_sizing: Some(ResourceSizingProto {
                num_allocations: Some(words.value("the count")?),
                resources: Some(resource(&words.value("the size")?)),
            }),
            priority: Some(PriorityProto { priority: words.option("priority")?.or(Some(1)) }),
            allocation_request_id: words.option("id")?,
            execution_type: Some(ExecutionTypeRequestProto {
                execution_type: Some(kind.into()),
                enforce_execution_type: None,
            }),
            allocation_tags: words.list("tags").into_iter().map(str::to_owned).collect(),
            placement_constraint: words.text("where").as_deref().map(constraint).transpose()?,
        };
        let scheduling_requests = vec![request];
        Ok(Step::Allocate { app, request: Request { scheduling_requests, ..Request::default() } })
    }

    pub(super) fn attribute(&self, words: &mut Words) -> Result<Step> {
        Ok(Step::Attribute {
            node: self.node(words.word("the node")?)?,
            name: words.value("the attribute")?,
            value: words.value("its value")?,
        })
    }
}

/// What the option `registers=TAG:CONSTRAINT` has an AM register.
pub(super) fn registered(words: &mut Words) -> Result<Vec<PlacementConstraintMapEntryProto>> {
    let entry = |text: &String| {
        let (tag, text) = text.split_once(':').context("the constraint has no tag")?;
        Ok(PlacementConstraintMapEntryProto {
            allocation_tags: vec![tag.to_owned()],
            placement_constraint: Some(constraint(text)?),
        })
    };
    words.text("registers").iter().map(entry).collect()
}

fn constraint(text: &str) -> Result<PlacementConstraintProto> {
    ryarn_rig::constraint(text).map_err(Error::msg)
}
