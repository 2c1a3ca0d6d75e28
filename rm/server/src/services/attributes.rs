//! ApplicationClientProtocol: the calls on node attributes.

use std::collections::BTreeSet;

use hadoop_proto::ipc::server::Call;
use hadoop_proto::{Message, RemoteError, methods as m};
use ryarn_cluster::{HostAttributes, ListAttributes};

use super::{ClientService, Response};
use crate::users::Rules;
use crate::wire::attributes;

impl ClientService {
    pub(super) async fn attributes(&self, call: &Call) -> Response {
        call.decode::<m::GetClusterNodeAttributes>()?;
        Ok(attributes::of_cluster(&self.all_attributes(call).await?).encode_to_vec())
    }

    pub(super) async fn attributes_by_host(&self, call: &Call) -> Response {
        let wanted = BTreeSet::from_iter(call.decode::<m::GetNodesToAttributes>()?.hostnames);
        let mut hosts = self.all_attributes(call).await?;
        hosts.retain(|(host, _)| wanted.is_empty() || wanted.contains(host));
        Ok(attributes::by_host(&hosts).encode_to_vec())
    }

    pub(super) async fn hosts_by_attribute(&self, call: &Call) -> Response {
        let wanted = call.decode::<m::GetAttributesToNodes>()?.node_attributes;
        Ok(attributes::by_attribute(&self.all_attributes(call).await?, &wanted).encode_to_vec())
    }

    async fn all_attributes(&self, call: &Call) -> Result<Vec<HostAttributes>, RemoteError> {
        let (mut hosts, mut from) = (Vec::new(), None);
        loop {
            let page = self.ask(call, Rules::None, ListAttributes { from }).await?;
            hosts.extend(page.rows);
            from = page.next;
            if from.is_none() {
                return Ok(hosts);
            }
        }
    }
}
