//! The cluster's metrics and `/jmx`, as they are compared with stock's.

use serde_json::{Map, Value, json};

use crate::fixture::{Exception, Policy, Survey};

pub const EXCEPTIONS: &[Exception] = &[
    Exception::Value(
        r"/(rmSchedulerBusyPercent|containerAssignedPerSecond|\w+EventQueueSize)$",
        "the load of the moment",
    ),
    Exception::Value(r"/clusterMetrics/utilizedMB$", "stock's is always 0"),
    Exception::Value(
        r"jmx .*(eng|flex|auto).*/AMResourceLimit|jmx .*/MaxAMShare",
        "stock's is as of the last AM that it has checked",
    ),
    Exception::Value(r"jmx .*flex.*/GuaranteedCapacity$", "stock's is 0 for a weight"),
    Exception::Value(
        r"jmx .*Fair .*/Active(Users|Applications)$",
        "stock counts each application as a user, and at the root alone",
    ),
    Exception::Value(r"jmx .*(AvgTime|/LastHealthUpdate)$", "a time"),
    Exception::Value(r"jmx (JvmMetrics|OperatingSystem) ", "a figure of the process"),
    Exception::Value(
        r"jmx Rpc.*(Bytes|NumOps|Connections|Length|Successes)$",
        "each side is polled until it is ready",
    ),
];

const CLUSTER: &str = "NumActiveNMs NumDecommissioningNMs NumDecommissionedNMs NumLostNMs \
    NumUnhealthyNMs NumRebootedNMs NumShutdownNMs UtilizedMB UtilizedVirtualCores CapabilityMB \
    CapabilityVirtualCores AMLaunchDelayNumOps AMLaunchDelayAvgTime AMRegisterDelayNumOps \
    AMRegisterDelayAvgTime AMContainerAllocationDelayNumOps AMContainerAllocationDelayAvgTime";
const USER: &str = "tag.Queue AppsRunning AppsPending AllocatedMB AllocatedVCores \
    AllocatedContainers PendingMB PendingVCores PendingContainers ReservedMB ReservedVCores \
    ReservedContainers ActiveApplications running_0 running_60 running_300 running_1440";
const QUEUE: &str = "AppsSubmitted AppsCompleted AppsKilled AppsFailed AvailableMB AvailableVCores \
    AggregateContainersAllocated AggregateContainersReleased AggregateContainersPreempted ActiveUsers";
const CAPACITY: &str = "UsedCapacity AbsoluteUsedCapacity AMResourceLimitMB AMResourceLimitVCores \
    UsedAMResourceMB UsedAMResourceVCores GuaranteedMB GuaranteedVCores MaxCapacityMB \
    MaxCapacityVCores GuaranteedCapacity GuaranteedAbsoluteCapacity MaxCapacity MaxAbsoluteCapacity";
const FAIR: &str = "FairShareMB FairShareVCores SteadyFairShareMB SteadyFairShareVCores MinShareMB \
    MinShareVCores MaxShareMB MaxShareVCores MaxApps MaxAMShareMB AmResourceUsageMB";
const RPC: &str = "RpcQueueTimeNumOps RpcQueueTimeAvgTime RpcProcessingTimeNumOps \
    RpcProcessingTimeAvgTime ReceivedBytes SentBytes NumOpenConnections CallQueueLength \
    RpcAuthenticationFailures RpcAuthenticationSuccesses RpcAuthorizationFailures \
    RpcAuthorizationSuccesses";
const JVM: &str = "MemHeapUsedM MemHeapCommittedM MemHeapMaxM MemNonHeapUsedM GcCount GcTimeMillis \
    ThreadsNew ThreadsRunnable ThreadsBlocked ThreadsWaiting ThreadsTimedWaiting ThreadsTerminated";

/// Notes the metrics, and of each bean the attributes that dashboards read.
pub fn read(survey: &mut Survey) {
    survey.get("/ws/v1/cluster/metrics");
    let all = survey.peek("/jmx?qry=Hadoop:*")["beans"].as_array().unwrap().clone();
    let beans = |start: &str| -> Vec<&Value> {
        let start = format!("Hadoop:service=ResourceManager,name={start}");
        all.iter().filter(|bean| bean["name"].as_str().unwrap().starts_with(&start)).collect()
    };
    let own = match survey.policy {
        Policy::Capacity => CAPACITY,
        Policy::Fair => FAIR,
        Policy::Fifo => "",
    };
    let (users, queues): (Vec<_>, Vec<_>) =
        beans("QueueMetrics,q0=").into_iter().partition(|bean| bean.get("tag.User").is_some());
    // Stock keeps a user's bean when their last application has ended.
    let users = users.into_iter().filter(|it| it["AppsRunning"] != 0 || it["AppsPending"] != 0);
    let system = survey.peek("/jmx?qry=java.lang:type=OperatingSystem")["beans"][0].clone();
    for (title, beans, attributes) in [
        ("ClusterMetrics", beans("ClusterMetrics"), CLUSTER),
        ("QueueMetrics", queues, &format!("{USER} {QUEUE} {own}")),
        ("users", users.collect(), USER),
        ("RMInfo", beans("RMInfo"), "State HostAndPort SecurityEnabled"),
        ("JvmMetrics", beans("JvmMetrics"), JVM),
        ("OperatingSystem", vec![&system], "SystemCpuLoad AvailableProcessors"),
    ] {
        let chosen = |bean: &&Value| part(bean, &format!("name modelerType {attributes}"));
        survey.note(
            &format!("jmx {title} under {:?}", survey.policy),
            &beans.iter().map(chosen).collect(),
        );
    }
    let ports: Vec<_> = beans("RpcActivityForPort").iter().map(|bean| part(bean, RPC)).collect();
    survey.note("jmx RpcActivityForPort", &ports.into());

    let nodes = beans("RMNMInfo")[0];
    let rows: Vec<Value> =
        serde_json::from_str(nodes["LiveNodeManagers"].as_str().unwrap()).unwrap();
    let by_host = rows.into_iter().map(|row| (row["HostName"].as_str().unwrap().to_owned(), row));
    let rows: Map<_, _> = by_host.collect();
    survey.note("jmx RMNMInfo", &json!({ "type": nodes["modelerType"], "nodes": rows }));
    survey.call("GET", "/jmx?get=Hadoop:name=ClusterMetrics,*::NumActiveNMs", &[], "");
    survey.call("GET", "/jmx?qry=Hadoop:name=Nothing,*", &[], "");
}

#[track_caller]
fn part(bean: &Value, attributes: &str) -> Value {
    let find = |key| bean.get(key).unwrap_or_else(|| panic!("{} has no {key}", bean["name"]));
    attributes.split_whitespace().map(|key| (key, find(key).clone())).collect()
}
