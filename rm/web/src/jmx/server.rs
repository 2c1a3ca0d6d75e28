//! The beans of the process and its ports. Those of the JVM hold the process's own figures.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hadoop_proto::ipc::server::Traffic;
use ryarn_server::logs::line_counts;
use ryarn_server::{reachable, wall_ms};

use super::pattern::Name;
use super::{Averages, Bean, Pattern};
use crate::Site;
use crate::process::{Machine, Process};

/// It blocks.
pub(super) fn beans(site: &Site, pattern: &Pattern, averages: &Averages) -> Vec<Bean> {
    let (serving, vitals) = (site.serving(), Arc::clone(&site.stages.borrow().vitals));
    let mut beans = vec![role_bean(site, serving.is_some())];
    let lag = &vitals.loop_lag;
    let lag_ms = averages.recent("lag", lag.total().as_secs_f64() * 1e3, lag.count() as f64);
    let waiting = serving.map_or(0, |serving| serving.core.waiting_calls());
    for (port, traffic) in vitals.ports() {
        let mut bean = port_bean(port, &traffic, lag_ms, averages);
        bean.set("CallQueueLength", waiting);
        beans.push(bean);
    }
    let java = |kind| Name::new("java.lang", "type", kind);
    let names = [Name::hadoop("JvmMetrics"), java("OperatingSystem"), java("Runtime")];
    if names.iter().any(|name| pattern.matches(name)) {
        let ([jvm, system, runtime], process, machine) = (names, Process::read(), Machine::read());
        beans.push(jvm_bean(jvm, &process, &machine));
        beans.push(system_bean(system, &process, &machine, averages));
        beans.push(runtime_bean(runtime, &process));
    }
    beans
}

fn role_bean(site: &Site, is_active: bool) -> Bean {
    let kind = "org.apache.hadoop.yarn.server.resourcemanager.RMInfo";
    let mut bean = Bean::new(Name::hadoop("RMInfo"), kind);
    bean.set("State", if is_active { "active" } else { "standby" })
        .set("HostAndPort", reachable(&site.settings.addresses.client.advertised).to_string())
        .set("SecurityEnabled", site.settings.security.kerberos.is_some());
    bean
}

/// A port has no queue of its own: a call waits for the loop's thread, so that wait stands in.
fn port_bean(port: u16, traffic: &Traffic, lag_ms: f64, averages: &Averages) -> Bean {
    let name = format!("RpcActivityForPort{port}");
    let timings = || traffic.methods.iter().map(|(_, timings)| timings);
    let calls = timings().map(|it| it.count()).sum();
    let total_ms = timings().map(|it| it.total().as_secs_f64() * 1e3).sum();
    let mut bean = Bean::source(Name::hadoop(&name), "rpc");
    bean.set("tag.port", port.to_string())
        .rate("RpcQueueTime", calls, lag_ms)
        .rate("RpcProcessingTime", calls, averages.recent(&name, total_ms, calls as f64))
        .set("NumOpenConnections", traffic.open_connections.load(Relaxed));
    for (key, counter) in [
        ("ReceivedBytes", &traffic.received_bytes),
        ("SentBytes", &traffic.sent_bytes),
        ("RpcAuthenticationFailures", &traffic.authentication_failures),
        ("RpcAuthenticationSuccesses", &traffic.authentications),
        ("RpcAuthorizationFailures", &traffic.authorization_failures),
        ("RpcAuthorizationSuccesses", &traffic.authorizations),
    ] {
        bean.set(key, counter.load(Relaxed));
    }
    bean
}

fn jvm_bean(name: Name, process: &Process, machine: &Machine) -> Bean {
    let mb = |bytes: u64| bytes as f32 / 1_048_576.0;
    let (heap, [errors, warnings, notes]) = (process.anonymous_bytes, line_counts());
    let mut bean = Bean::source(name, "jvm");
    bean.set("tag.ProcessName", "ResourceManager")
        .float("MemHeapUsedM", mb(heap))
        .float("MemHeapCommittedM", mb(heap + process.swapped_bytes))
        .float("MemHeapMaxM", mb(machine.memory_bytes))
        .float("MemMaxM", mb(machine.memory_bytes))
        .float("MemNonHeapUsedM", mb(process.resident_bytes.saturating_sub(heap)))
        .set("ThreadsRunnable", process.running_threads)
        .set("ThreadsWaiting", process.threads.saturating_sub(process.running_threads))
        .set("LogError", errors)
        .set("LogWarn", warnings)
        .set("LogInfo", notes);
    // There is no collector, no fatal line after which we could answer, and no such state.
    let threads = ["ThreadsNew", "ThreadsBlocked", "ThreadsTimedWaiting", "ThreadsTerminated"];
    for key in ["GcCount", "GcTimeMillis", "LogFatal"].into_iter().chain(threads) {
        bean.set(key, 0);
    }
    bean
}

fn system_bean(name: Name, process: &Process, machine: &Machine, averages: &Averages) -> Bean {
    let load = |key, seconds| averages.recent(key, seconds, machine.all_seconds);
    let mut bean = Bean::new(name, "com.sun.management.internal.OperatingSystemImpl");
    bean.set("AvailableProcessors", machine.processors)
        .set("SystemLoadAverage", machine.load_average)
        .set("SystemCpuLoad", load("system", machine.busy_seconds))
        .set("ProcessCpuLoad", load("process", process.cpu_seconds))
        .set("ProcessCpuTime", (process.cpu_seconds * 1e9) as u64)
        .set("OpenFileDescriptorCount", process.open_files)
        .set("MaxFileDescriptorCount", process.most_files)
        .set("CommittedVirtualMemorySize", process.virtual_bytes)
        .set("TotalPhysicalMemorySize", machine.memory_bytes)
        .set("FreePhysicalMemorySize", machine.free_bytes);
    bean
}

fn runtime_bean(name: Name, process: &Process) -> Bean {
    let started_ms = (process.started_s * 1e3) as u64;
    let mut bean = Bean::new(name, "sun.management.RuntimeImpl");
    bean.set("StartTime", started_ms).set("Uptime", wall_ms().saturating_sub(started_ms));
    bean
}
