//! The operator's commands whose effect takes real NodeManagers to see.

use std::net::Ipv4Addr;

use hadoop_proto::yarn::NodeStateProto::*;
use hadoop_proto::yarn::{LogAggregationStatusProto, YarnApplicationStateProto};
use ryarn_rig::{Cluster, Driver, NodeSetup, Observer, files_under, wait_until};

use crate::support::{FOREVER, read, running_pids, setup, wait_until_dead};

const AUDIT_LOGGER: &str = "org.apache.hadoop.yarn.server.resourcemanager.RMAuditLogger";
const SECOND_HOST: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

struct Site {
    driver: Driver,
    observer: Observer,
    cluster: Cluster,
}

#[test]
fn an_operator_labels_watches_shrinks_and_drains_real_nodes() {
    let mut site = Site::start();
    site.reported_labels_and_attributes();
    site.logs_and_top();
    site.daemon_log();
    let application = site.driver.submit(&[]);
    site.driver.call(&["register", &application]);
    site.signal_and_shrink(&application);
    site.drain_while_launching(&application);
    site.label_while_stopped();
}

impl Site {
    /// Two nodes. The second reports the label `gpu`, so work goes to the first.
    fn start() -> Self {
        let mut setup = setup("operations");
        setup.recover_from_disk();
        setup.ready_when_listening.push(setup.addresses.web);
        let labels = format!("file://{}", setup.sandbox.dir("labels").display());
        let exclude = setup.sandbox.file("exclude.xml", "<hosts/>");
        setup
            .conf
            .yarn
            .set("yarn.log-aggregation-enable", true)
            .set("yarn.resourcemanager.nodes.exclude-path", exclude.display())
            .set("yarn.node-labels.enabled", true)
            .set("yarn.node-labels.configuration-type", "distributed")
            .set("yarn.node-labels.fs-store.root-dir", labels)
            // A provider reads the files, which both nodes share.
            .set("yarn.nodemanager.node-labels.provider.configured-node-partition", "gpu")
            .set(
                "yarn.nodemanager.node-attributes.provider.configured-node-attributes",
                "os,STRING,v6",
            );
        let mut second = NodeSetup::on(SECOND_HOST);
        for kind in ["labels", "attributes"] {
            second.settings.set(&format!("yarn.nodemanager.node-{kind}.provider"), "config");
            second.settings.set(&format!("yarn.nodemanager.node-{kind}.resync-interval-ms"), 500);
        }
        let cluster = Cluster::start(setup, &[NodeSetup::default(), second]);
        Self { driver: Driver::start(&cluster, "alice"), observer: cluster.observer(), cluster }
    }

    #[track_caller]
    fn expect(&mut self, command: &str, texts: &[&str]) {
        super::expect(&mut self.driver, command, texts);
    }

    fn exclude(&mut self, hosts: &str, options: &str, texts: &[&str]) {
        self.cluster.sandbox().file("exclude.xml", format!("<hosts>{hosts}</hosts>"));
        self.expect(&format!("rmadmin -refreshNodes{options}"), texts);
    }

    fn wait_until_stopped(&self, node: usize) {
        let node = &self.cluster.nodes[node];
        self.observer.wait_for_node(&node.id(), NsDecommissioned);
        wait_until("the node to obey", || node.log().contains("SHUTDOWN signal"), |&it| it);
    }

    fn reported_labels_and_attributes(&mut self) {
        let second = self.cluster.nodes[1].id();
        assert_eq!(self.observer.node(&second).unwrap().node_labels, [""; 0]);
        self.expect("rmadmin -addToClusterNodeLabels gpu", &[]);
        let labels = || self.observer.node(&second).unwrap().node_labels;
        wait_until("the reported label", labels, |labels| labels == &["gpu"]);
        assert!(
            !self.driver.yarn("rmadmin -replaceLabelsOnNode localhost=gpu").contains("[exit 0]")
        );
        self.expect("cluster --list-node-labels", &["<gpu:exclusivity=true>"]);
        self.expect("cluster --list-node-labels --directly-access-node-label-store", &["<gpu:"]);
        self.expect("cluster --list-node-attributes", &["nm.yarn.io/os"]);
        self.expect(
            &format!("node -status {second}"),
            &["Node-Labels : gpu", "nm.yarn.io/os(STRING)=v6"],
        );
    }

    fn logs_and_top(&mut self) {
        // The text is not in the command, which the logs have too.
        let command = format!("command=echo hello | tr h j > <LOG_DIR>/stdout; {FOREVER}");
        let id = self.driver.submit(&["name=talker", &command]);
        let mut top = self.cluster.yarn(&["top", "-cols", "250", "-rows", "30", "-delay", "1"]);
        let running = format!("logs -applicationId {id} -am 1 -log_files stdout");
        wait_until("the AM's output", || self.driver.yarn(&running), |it| it.contains("jello"));
        self.expect(&format!("logs -applicationId {id}"), &["jello", "LogAggregationType: LOCAL"]);

        let logs = self.cluster.sandbox().path("logs");
        let output =
            files_under(&logs).into_iter().find(|it| it.to_str().unwrap().ends_with("-yarn.out"));
        let screen = wait_until(
            "top's screen",
            || read(output.as_ref().unwrap()),
            |it| it.contains("talker"),
        );
        top.kill();
        // A start time that cannot be had counts from 1970.
        for text in ["up 0d", "NodeManager(s): 2 total, 2 active", "1 running", "1 allocated", &id]
        {
            assert!(screen.contains(text), "{text} is not in:\n{screen}");
        }

        self.expect(&format!("application -kill {id}"), &[]);
        let status = || self.observer.application(&id).log_aggregation_status();
        wait_until("the logs' aggregation", status, |&it| {
            it == LogAggregationStatusProto::LogSucceeded
        });
        self.expect(&running, &["jello", "LogAggregationType: AGGREGATED"]);
        self.expect(&format!("logs -applicationId {id}"), &["jello"]);
    }

    fn daemon_log(&mut self) {
        let web = self.cluster.resource_manager.addresses().web;
        for (level, is_logged) in [("OFF", false), ("INFO", true)] {
            let effective = format!("Effective Level: {level}");
            self.expect(
                &format!("daemonlog -setlevel {web} {AUDIT_LOGGER} {level}"),
                &[&effective],
            );
            self.expect(&format!("daemonlog -getlevel {web} {AUDIT_LOGGER}"), &[&effective]);
            self.expect("rmadmin -refreshAdminAcls", &[]);
            let log = self.cluster.resource_manager.log();
            assert_eq!(log.contains("OPERATION=refreshAdminAcls"), is_logged, "at {level}");
        }
    }

    fn signal_and_shrink(&mut self, application: &str) {
        let [kept, signalled, newest] = [(); 3].map(|()| {
            let container =
                self.driver.run_container(application, 1024, FOREVER)["container"].to_owned();
            (running_pids(&self.cluster, &container), container)
        });
        self.expect(&format!("container -signal {} FORCEFUL_SHUTDOWN", signalled.1), &[]);
        self.driver.wait_for_event(application, "completed", &[("container", &signalled.1)]);

        let node = self.cluster.nodes[0].id();
        self.expect(&format!("rmadmin -updateNodeResource {node} 1024 4 500"), &[]);
        self.driver.wait_for_event(
            application,
            "completed",
            &[("container", &newest.1), ("exit", "-102")],
        );
        wait_until_dead(&newest.0);
        assert!(!self.cluster.container_pids(&kept.1).is_empty());
        self.expect(&format!("rmadmin -updateNodeResource {node} 4096 4"), &[]);
        self.expect(&format!("container -signal {} GRACEFUL_SHUTDOWN", kept.1), &[]);
        self.driver.wait_for_event(application, "completed", &[("container", &kept.1)]);
    }

    fn drain_while_launching(&mut self, application: &str) {
        let node = self.cluster.nodes[0].id();
        let request = self.driver.call(&["ask", application, "1024"]).remove(0);
        let granted =
            self.driver.wait_for_event(application, "allocated", &[("request", &request)]);
        self.exclude("<host><name>localhost</name></host>", " -g 600 -server", &[]);
        self.driver.wait_for_event(
            application,
            "node",
            &[("node", &node), ("state", "DECOMMISSIONING")],
        );
        // Its size follows its use at a heartbeat, in which it reports no container.
        let size = || self.observer.node(&node).unwrap().capability.unwrap().memory();
        wait_until("the node to shrink", size, |&mb| mb == 1024);
        self.driver.call(&["start", application, &granted["container"], "true"]);
        let end = [("container", &granted["container"]), ("exit", "0")];
        self.driver.wait_for_event(application, "completed", &end);
        self.observer.wait_for_node(&node, NsDecommissioning);

        // The command waits for both nodes. The idle one goes by itself, and this one by force.
        let hosts =
            format!("<host><name>localhost,{SECOND_HOST}</name><timeout>600</timeout></host>");
        self.exclude(
            &hosts,
            " -g 0 -client",
            &[&format!("Nodes '{node}' are still"), "issuing forceful"],
        );
        self.wait_until_stopped(0);
        self.wait_until_stopped(1);
        self.driver.call(&["finish", application, "SUCCEEDED", "", ""]);
        self.observer.wait_for_application(application, YarnApplicationStateProto::Finished);
    }

    fn label_while_stopped(&mut self) {
        self.cluster.resource_manager.kill();
        self.expect("rmadmin -addToClusterNodeLabels ssd -directlyAccessNodeLabelStore", &[]);
        let edits = self.cluster.sandbox().path("labels/nodelabel.editlog");
        wait_until("the edit", || edits.metadata().unwrap().len(), |&bytes| bytes > 4);
        self.cluster.resource_manager.restart();
        self.expect("cluster --list-node-labels", &["<gpu:", "<ssd:"]);
    }
}
