//! The RPCs behind each thing that the player does.

use std::net::TcpListener;
use std::time::{Duration, SystemTime};

use hadoop_proto::ipc::client::Auth;
use hadoop_proto::methods;
use hadoop_proto::yarn::*;
use ryarn_peers::pretend::node_status;
use ryarn_rig::{REFERENCE_VERSION, Rpc};

use super::{AppLink, NodeLink, RpcManager, refusal, wire};
use crate::{
    ADMIN, Allocation, Answer, Application, Change, Configuration, Container, Manager, Node, Queue,
    Report, Request,
};

const PREEMPTED: i32 = -102;

impl Manager for RpcManager<'_> {
    fn refresh(&mut self, configuration: &Configuration) -> Answer<()> {
        configuration.write(&self.conf_dir, &self.site);
        self.admin::<methods::RefreshQueues>(&Default::default())
    }

    fn add_label(&mut self, name: &str, is_exclusive: bool) -> Answer<()> {
        self.admin::<methods::AddToClusterNodeLabels>(&AddToClusterNodeLabelsRequestProto {
            node_labels: vec![NodeLabelProto {
                name: Some(name.to_owned()),
                is_exclusive: Some(is_exclusive),
            }],
            ..Default::default()
        })
    }

    fn add_node(&mut self, node: &Node) {
        let (port, listener) = match &self.stock {
            Some(stock) => (stock.node_port, None),
            None => {
                let listener = TcpListener::bind((node.host.as_str(), 0)).expect("a loopback port");
                (listener.local_addr().expect("a port").port(), Some(listener))
            }
        };
        let id = NodeIdProto::new(node.host.clone(), port.into());
        if node.label.is_some() {
            self.set_label(id.clone(), node.label.as_deref()).expect("the node to get its label");
        }
        let result =
            self.tracker.call::<methods::RegisterNodeManager>(&RegisterNodeManagerRequestProto {
                node_id: Some(id.clone()),
                http_port: id.port,
                resource: Some(wire::resource(&node.size)),
                nm_version: Some(REFERENCE_VERSION.to_owned()),
                node_status: Some(node_status(&id, 0)),
                ..Default::default()
            });
        let keys = self.digested(result).expect("the node to register");
        assert_eq!(keys.node_action(), NodeActionProto::Normal, "{}", keys.diagnostics_message());
        self.nodes.push(NodeLink { id, keys, response_id: 0, _listener: listener });
    }

    fn relabel(&mut self, node: usize, label: Option<&str>) -> Answer<()> {
        self.set_label(self.nodes[node].id.clone(), label)
    }

    fn add_attribute(&mut self, node: usize, name: &str, value: &str) -> Answer<()> {
        let attribute = NodeAttributeProto {
            attribute_key: NodeAttributeKeyProto {
                attribute_prefix: Some("rm.yarn.io".to_owned()),
                attribute_name: name.to_owned(),
            },
            attribute_type: Some(NodeAttributeTypeProto::String.into()),
            attribute_value: Some(value.to_owned()),
        };
        self.admin::<methods::MapAttributesToNodes>(&NodesToAttributesMappingRequestProto {
            operation: Some(AttributeMappingOperationTypeProto::Add.into()),
            node_to_attributes: vec![NodeToAttributesProto {
                node: self.nodes[node].id.host.clone(),
                node_attributes: vec![attribute],
            }],
            ..Default::default()
        })
    }

    fn remove_node(&mut self, node: usize) {
        let request =
            UnRegisterNodeManagerRequestProto { node_id: Some(self.nodes[node].id.clone()) };
        let result = self.tracker.call::<methods::UnRegisterNodeManager>(&request);
        self.digested(result).expect("the node to unregister");
    }

    fn heartbeat(&mut self, node: usize, running: &[Container], completed: &[Container]) {
        let link = &self.nodes[node];
        let running = running.iter().map(|it| self.status(it, ContainerStateProto::CRunning));
        let completed = completed.iter().map(|it| self.status(it, ContainerStateProto::CComplete));
        let result = self.tracker.call::<methods::NodeHeartbeat>(&NodeHeartbeatRequestProto {
            node_status: Some(NodeStatusProto {
                containers_statuses: running.chain(completed).collect(),
                ..node_status(&link.id, link.response_id)
            }),
            last_known_container_token_master_key: link.keys.container_token_master_key.clone(),
            last_known_nm_token_master_key: link.keys.nm_token_master_key.clone(),
            ..Default::default()
        });
        let reply = self.digested(result).expect("a heartbeat");
        assert_eq!(reply.node_action(), NodeActionProto::Normal, "{}", reply.diagnostics_message());
        self.nodes[node].response_id = reply.response_id();
    }

    fn submit(&mut self, application: &Application) -> Answer<()> {
        let user = application.user.clone();
        let reply = self.client::<methods::GetNewApplication>(&user, &Default::default());
        let id = reply.expect("a new application").application_id.unwrap_or_default();
        let result =
            self.client::<methods::SubmitApplication>(&user, &wire::submission(id, application));
        self.apps.push(AppLink { id, user, master: None, response_id: 0 });
        self.digested(result).map(drop)
    }

    fn register(&mut self, app: usize, application: &Application) {
        let token = ryarn_rig::wait_for("the AM's token", || {
            let report = self.application_report(app);
            report.am_rm_token.clone().ok_or_else(|| format!("{report:?}"))
        });
        let master =
            Rpc::connect(self.addresses.scheduler, methods::APPLICATION_MASTER, Auth::Token(token));
        self.apps[app].master = Some(master.expect("the AM to connect"));
        let result = self.master(app).call::<methods::RegisterApplicationMaster>(
            &RegisterApplicationMasterRequestProto {
                host: Some("localhost".to_owned()),
                rpc_port: Some(-1),
                placement_constraints: application.constraints.clone(),
                ..Default::default()
            },
        );
        self.digested(result).expect("the AM to register");
    }

    fn allocate(&mut self, app: usize, request: &Request) -> Answer<Allocation> {
        let message = wire::allocate(self.attempt(app), self.apps[app].response_id, request);
        let reply = self.master(app).call::<methods::Allocate>(&message).map_err(refusal)?;
        if !(message.ask.is_empty()
            && message.release.is_empty()
            && reply.allocated_containers.is_empty())
        {
            self.digest();
        }
        self.apps[app].response_id = reply.response_id();
        let granted = reply
            .allocated_containers
            .iter()
            .map(|it| self.container(app, it.id, &it.node_id, &it.resource, it.priority));
        let preempted =
            reply.completed_container_statuses.iter().filter(|it| it.exit_status() == PREEMPTED);
        let preempted = preempted.map(|it| it.container_id.unwrap_or_default().id()).collect();
        Ok(Allocation { preempted, granted: granted.collect(), headroom: wire::size(&reply.limit) })
    }

    fn finish(&mut self, app: usize) -> Answer<()> {
        let result = self.master(app).call::<methods::FinishApplicationMaster>(
            &FinishApplicationMasterRequestProto {
                final_application_status: Some(FinalApplicationStatusProto::AppSucceeded.into()),
                ..Default::default()
            },
        );
        self.digested(result).map(drop)
    }

    fn change(&mut self, app: usize, user: &str, change: &Change) -> Answer<()> {
        let application_id = self.apps[app].id;
        let result = match change {
            Change::Kill => {
                let request = KillApplicationRequestProto {
                    application_id: Some(application_id),
                    diagnostics: None,
                };
                self.client::<methods::ForceKillApplication>(user, &request).map(drop)
            }
            Change::Move { queue } => {
                let request = MoveApplicationAcrossQueuesRequestProto {
                    application_id,
                    target_queue: queue.clone(),
                };
                self.client::<methods::MoveApplicationAcrossQueues>(user, &request).map(drop)
            }
            Change::Priority(priority) => {
                let request = UpdateApplicationPriorityRequestProto {
                    application_id,
                    application_priority: wire::priority(*priority),
                };
                self.client::<methods::UpdateApplicationPriority>(user, &request).map(drop)
            }
            Change::Lifetime { seconds } => {
                let end = humantime::format_rfc3339_millis(
                    SystemTime::now() + Duration::from_secs(*seconds),
                );
                let application_timeouts = vec![ApplicationUpdateTimeoutMapProto {
                    application_timeout_type: Some(
                        ApplicationTimeoutTypeProto::AppTimeoutLifetime.into(),
                    ),
                    expire_time: Some(end.to_string().replace('Z', "+0000")),
                }];
                let request =
                    UpdateApplicationTimeoutsRequestProto { application_id, application_timeouts };
                self.client::<methods::UpdateApplicationTimeouts>(user, &request).map(drop)
            }
        };
        self.digested(result)
    }

    fn report(&mut self, app: usize) -> Report {
        wire::report(&self.application_report(app))
    }

    fn containers(&mut self, app: usize) -> Vec<Container> {
        let request = GetContainersRequestProto { application_attempt_id: Some(self.attempt(app)) };
        let reply = self.client::<methods::GetContainers>(ADMIN, &request).expect("the containers");
        reply
            .containers
            .iter()
            .map(|it| self.container(app, it.container_id, &it.node_id, &it.resource, it.priority))
            .collect()
    }

    fn queues(&mut self, partition: &str) -> Vec<Queue> {
        let request = GetQueueInfoRequestProto {
            queue_name: Some("root".to_owned()),
            include_child_queues: Some(true),
            recursive: Some(true),
            ..Default::default()
        };
        let reply = self.client::<methods::GetQueueInfo>(ADMIN, &request).expect("the queues");
        reply.queue_info.map_or(Vec::new(), |root| wire::queues(&root, partition))
    }

    fn wait(&mut self, time: Duration) {
        std::thread::sleep(time);
        self.idle(time);
        self.digest();
    }

    fn idle(&mut self, time: Duration) {
        self.order(&format!("pass {}", time.as_millis()));
    }
}
