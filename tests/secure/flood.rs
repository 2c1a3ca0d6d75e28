//! Thousands of stalled connections, with a cap on memory.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::thread;

use hadoop_proto::common::{
    IpcConnectionContextProto, RpcRequestHeaderProto, UserInformationProto,
};
use hadoop_proto::ipc::frame::{Framer, Side};
use hadoop_proto::yarn::NodeStateProto;
use rlimit::Resource;
use ryarn_peers::pretend::Node;
use ryarn_rig::memory_mb;
use ryarn_rig::{
    Cluster, Implementation, NodeSetup, ResourceManager, STEP_DEADLINE, Sandbox, Setup,
};
use ryarn_rig::{free_address, wait_until};

use crate::support::{RYARN, secure};

const PER_PORT: usize = 2000;
/// Few enough for the flood to use them all up, if it could.
const DESCRIPTORS: u64 = 8192;
/// What the process may add to the memory that it has reserved at its start.
const MORE_MB: u64 = 512;
const MOST_RESIDENT_MB: u64 = 500;

#[test]
fn a_real_node_keeps_heartbeating_and_another_joins() {
    let (_kdc, mut setup) = secure(&Sandbox::exclusive("flood"));
    setup.conf.yarn.set("yarn.nm.liveness-monitor.expiry-interval-ms", 5000);
    let (addresses, grpc) = (setup.addresses, free_address());
    setup.conf.yarn.set("ryarn.grpc.address", grpc).set("ryarn.grpc.tls", false);
    limit_descriptors(&mut setup);
    let mut cluster = Cluster::start(setup, &[NodeSetup::default()]);
    let pid = cap_memory(&cluster.resource_manager);

    let in_handshake = [&b"hrpc\x09\x00\xdf"[..], &most_of_a_frame(120 << 10)].concat();
    let in_head = [&b"GET / HTTP/1.1\r\nCookie: "[..], &[b'a'; 120 << 10]].concat();
    let ports = addresses.rpc().map(|address| (address, &in_handshake[..]));
    let others = [(addresses.web, &in_head[..]), (grpc, b"PRI * HTTP/2.0\r\n")];
    let _stalled = flood(ports.into_iter().chain(others), PER_PORT, true);

    cluster.add_nodes(&[NodeSetup::default()]);
    for node in &cluster.nodes {
        cluster.observer().wait_for_node(&node.id(), NodeStateProto::NsRunning);
        assert!(!node.log().contains("out of sync"), "a node was lost, and came back");
    }
    assert!(!cluster.resource_manager.log().contains("LOST"));
    assert_stayed_small(pid);
}

#[test]
fn callers_who_stall_in_large_requests_are_evicted() {
    let mut setup = Setup::new(&Sandbox::new("large-flood"), Implementation::Ryarn(RYARN.into()));
    setup.conf.yarn.set("ryarn.server.max-buffered-bytes", 32 << 20);
    limit_descriptors(&mut setup);
    let resource_manager = ResourceManager::start(setup);
    let (addresses, pid) = (resource_manager.addresses(), cap_memory(&resource_manager));
    let mut node = Node::new(addresses, 1);
    node.register();

    let in_call = [simple_handshake(), most_of_a_frame(4 << 20)].concat();
    let head = "POST /ws/v1/cluster/apps?user.name=a HTTP/1.1\r\nHost: localhost\r\n\
                Content-Type: application/json\r\nContent-Length: 9000000\r\n\r\n";
    let in_body = [head.as_bytes(), &[b' '; 4 << 20]].concat();
    let ports = [
        (addresses.tracker, &in_call[..]),
        (addresses.client, &in_call),
        (addresses.web, &in_body),
    ];
    thread::scope(|scope| {
        let flooding = scope.spawn(|| flood(ports, 150, false));
        let mut beat = || {
            let last = node.response_id;
            assert_eq!(node.heartbeat().response_id(), last + 1);
            flooding.is_finished()
        };
        wait_until("the flood to end", &mut beat, |&is_over| is_over);
        beat();
    });
    assert!(resource_manager.log().contains("too many unfinished frames"));
    assert_stayed_small(pid);
}

/// Connections that have sent a port's bytes; with `half_open`, every other one has sent nothing.
fn flood<'a>(
    ports: impl IntoIterator<Item = (SocketAddr, &'a [u8])>,
    count: usize,
    half_open: bool,
) -> Vec<TcpStream> {
    let open = |address, bytes: &[u8], number: usize| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_write_timeout(Some(STEP_DEADLINE)).unwrap();
        if !half_open || number.is_multiple_of(2) {
            // It fails once the connection is evicted.
            let _ = stream.write_all(bytes);
        }
        stream
    };
    thread::scope(|scope| {
        let each = ports.into_iter().map(|(address, bytes)| {
            scope.spawn(move || {
                Vec::from_iter((0..count).map(|number| open(address, bytes, number)))
            })
        });
        each.collect::<Vec<_>>().into_iter().flat_map(|port| port.join().unwrap()).collect()
    })
}

fn most_of_a_frame(bytes: u32) -> Vec<u8> {
    [&(bytes + 1).to_be_bytes()[..], &vec![1; bytes as usize]].concat()
}

fn simple_handshake() -> Vec<u8> {
    let header = RpcRequestHeaderProto {
        rpc_kind: Some(2),
        rpc_op: Some(0),
        call_id: -3,
        ..Default::default()
    };
    let user = UserInformationProto { effective_user: Some("alice".into()), real_user: None };
    let mut framer = Framer::new(Side::Client, 0);
    framer.send_unframed(b"hrpc\x09\x00\x00");
    framer.send(&[&header, &IpcConnectionContextProto { user_info: Some(user), protocol: None }]);
    framer.unsent().to_vec()
}

/// Leaves this process enough for the flood, and the ResourceManager too few.
fn limit_descriptors(setup: &mut Setup) {
    let needed = 7 * PER_PORT as u64;
    assert!(
        rlimit::increase_nofile_limit(u64::MAX).unwrap() >= needed,
        "this needs {needed} open files"
    );
    let start = format!("ulimit -n {DESCRIPTORS}; exec '{RYARN}' \"$@\"");
    setup.implementation = Implementation::Ryarn(setup.sandbox.script("ryarn.sh", &start));
}

/// Beyond the cap an allocation fails, which ends the process.
fn cap_memory(resource_manager: &ResourceManager) -> u32 {
    let pid = resource_manager.pid();
    let cap = (memory_mb(pid, "VmData") as u64 + MORE_MB) << 20;
    rlimit::prlimit(pid as i32, Resource::DATA, Some((cap, cap)), None).unwrap();
    pid
}

#[track_caller]
fn assert_stayed_small(pid: u32) {
    let peak_mb = memory_mb(pid, "VmHWM") as u64;
    println!("at most {peak_mb} MB were resident");
    assert!(peak_mb < MOST_RESIDENT_MB, "{peak_mb} MB were resident");
}
