//! `hadoop.rpc.protection` with Hadoop's own clients, AMs and NodeManager.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::{fs, thread};

use hadoop_proto::yarn::YarnApplicationStateProto;
use ryarn_rig::{Cluster, Driver, NodeSetup, STEP_DEADLINE, Sandbox, Setup, wait_until};

use crate::support::{secure, under_test};

const PROTECTION: &str = "hadoop.rpc.protection";

#[test]
#[ignore = "long: a cluster for each level"]
fn each_level_works_with_kerberos() {
    for levels in ["authentication", "integrity", "privacy,authentication"] {
        let (_kdc, mut setup) = secure(&Sandbox::exclusive("protection"));
        setup.conf.core.set(PROTECTION, levels);
        exercise(&Cluster::start(setup, &[NodeSetup::default()]));
    }
}

#[test]
#[ignore = "long: a cluster for each level"]
fn tokens_are_protected_without_kerberos() {
    for level in ["integrity", "privacy"] {
        let mut setup = Setup::new(&Sandbox::exclusive("protection"), under_test());
        setup.conf.core.set(PROTECTION, level);
        exercise(&Cluster::start(setup, &[NodeSetup::default()]));
    }
}

/// The JDK takes 3DES whenever it is offered, so a relay takes it out of the offer.
#[test]
#[ignore = "long: a JVM for one cipher"]
fn the_jdk_can_use_rc4() {
    let mut setup = Setup::new(&Sandbox::exclusive("rc4"), under_test());
    setup.conf.core.set(PROTECTION, "privacy");
    let (mut conf, scheduler) = (setup.conf.clone(), setup.addresses.scheduler);
    let cluster = Cluster::start(setup, &[]);
    let (relay, changed) = relay_without_3des(scheduler);
    conf.yarn.set("yarn.resourcemanager.scheduler.address", relay);
    fs::write(cluster.conf_dir().join("yarn-site.xml"), conf.yarn.to_xml()).unwrap();
    finish_at_length(&cluster, &mut Driver::start(&cluster, "bob"));
    changed.recv_timeout(STEP_DEADLINE).expect("an offer of 3DES");
}

/// Uses every port, and has the ResourceManager call the NodeManager.
fn exercise(cluster: &Cluster) {
    let mut driver = Driver::start(cluster, "bob");
    finish_at_length(cluster, &mut driver);
    let task = cluster.sandbox().script("am.sh", "touch started; sleep 3600");
    driver.submit(&[&format!("command={}", task.display())]);
    wait_until("the AM", || cluster.sandbox().path("started").exists(), |&exists| exists);
    assert!(driver.yarn("node -list").contains(&cluster.nodes[0].id()));
    let groups = driver.yarn("rmadmin -getGroups dr.who");
    assert!(groups.starts_with("dr.who :"), "{groups}");
}

/// An AM's last call, and the report after it, are too long for one wrap.
fn finish_at_length(cluster: &Cluster, driver: &mut Driver) {
    let (id, diagnostics) = (driver.submit(&[]), "x".repeat(65_500));
    driver.call(&["register", &id]);
    driver.call(&["finish", &id, "SUCCEEDED", &diagnostics, ""]);
    let report = cluster.observer().wait_for_application(&id, YarnApplicationStateProto::Finished);
    assert_eq!(report.user(), "bob");
    assert!(driver.yarn(&format!("application -status {id}")).contains(&diagnostics));
}

/// Passes one connection on to `server`, and says when it has changed the offer.
fn relay_without_3des(server: SocketAddr) -> (SocketAddr, mpsc::Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (changed, has_changed)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || -> std::io::Result<u64> {
        let (mut client, mut server) = (listener.accept()?.0, TcpStream::connect(server)?);
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || std::io::copy(&mut from, &mut to));
        let mut length = [0; 4];
        server.read_exact(&mut length)?;
        let mut offer = vec![0; u32::from_be_bytes(length) as usize];
        server.read_exact(&mut offer)?;
        if let Some(at) = offer.windows(4).position(|word| word == b"3des") {
            offer[at..at + 4].copy_from_slice(b"none");
            let _ = changed.send(());
        }
        client.write_all(&[&length[..], &offer].concat())?;
        std::io::copy(&mut server, &mut client)
    });
    (address, has_changed)
}
