//! ApplicationClientProtocol: the calls on nodes, queues and labels.

use hadoop_proto::ipc::server::Call;
use hadoop_proto::yarn::*;
use hadoop_proto::{Message, methods as m};
use ryarn_cluster::{
    ApplicationFilter, CountNodes, GetQueue, ListLabelledNodes, ListLabels, ListNodes,
    ListQueueRights,
};

use super::{ClientService, Response};
use crate::users::Rules;
use crate::wire::{cluster_metrics, labels, node_states, queue_acls};

impl ClientService {
    pub(super) async fn metrics(&self, call: &Call) -> Response {
        call.decode::<m::GetClusterMetrics>()?;
        let cluster_metrics = Some(cluster_metrics(self.ask(call, Rules::None, CountNodes).await?));
        Ok(GetClusterMetricsResponseProto { cluster_metrics }.encode_to_vec())
    }

    pub(super) async fn nodes(&self, call: &Call) -> Response {
        let mut response = Vec::new();
        let Some(states) = node_states(&call.decode::<m::GetClusterNodes>()?) else {
            return Ok(response);
        };
        let mut request = ListNodes { states, from: None };
        loop {
            let page = self.ask(call, Rules::None, request.clone()).await?;
            let node_reports =
                page.rows.iter().map(|report| self.wire.node_report(report)).collect();
            response.extend(GetClusterNodesResponseProto { node_reports }.encode_to_vec());
            request.from = page.next;
            if page.next.is_none() {
                return Ok(response);
            }
        }
    }

    pub(super) async fn queue(&self, call: &Call) -> Response {
        let request = call.decode::<m::GetQueueInfo>()?;
        let depth = match (request.include_child_queues(), request.recursive()) {
            (false, _) => 0,
            (true, false) => 1,
            (true, true) => usize::MAX,
        };
        let report = self
            .ask(call, Rules::None, GetQueue { name: request.queue_name().into(), depth })
            .await?;
        let mut queue_info = report.map(|report| self.wire.queue_info(&report));
        if let Some(info) = queue_info.as_mut().filter(|_| request.include_applications()) {
            let queues = [request.queue_name().to_owned()].into();
            let filter = ApplicationFilter {
                queues,
                only_live: true,
                only_viewable: true,
                ..ApplicationFilter::default()
            };
            self.list_applications(call, filter, usize::MAX, |page| info.applications.extend(page))
                .await?;
        }
        Ok(GetQueueInfoResponseProto { queue_info }.encode_to_vec())
    }

    pub(super) async fn queue_acls(&self, call: &Call) -> Response {
        call.decode::<m::GetQueueUserAcls>()?;
        let rights = self.ask(call, Rules::Queues, ListQueueRights).await?;
        let queue_user_acls = rights.iter().map(queue_acls).collect();
        Ok(GetQueueUserAclsInfoResponseProto { queue_user_acls }.encode_to_vec())
    }

    pub(super) async fn labels(&self, call: &Call) -> Response {
        call.decode::<m::GetClusterNodeLabels>()?;
        let all = self.ask(call, Rules::None, ListLabels).await?;
        Ok(labels::cluster_labels(all).encode_to_vec())
    }

    pub(super) async fn labels_by_node(&self, call: &Call) -> Response {
        call.decode::<m::GetNodeToLabels>()?;
        let nodes = self.ask(call, Rules::None, ListLabelledNodes).await?;
        Ok(labels::by_node(&nodes).encode_to_vec())
    }

    pub(super) async fn nodes_by_label(&self, call: &Call) -> Response {
        let wanted = call.decode::<m::GetLabelsToNodes>()?.node_labels;
        let nodes = self.ask(call, Rules::None, ListLabelledNodes).await?;
        Ok(labels::by_label(&nodes, &wanted).encode_to_vec())
    }
}
