//! Starting and stopping `ryarn serve`. These need no Java, and always run against ryarn.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use ryarn_rig::{
    Implementation, Observer, ResourceManager, STEP_DEADLINE, Sandbox, Setup, free_address,
    listening_addresses, wait_until_listening,
};

const RYARN: &str = env!("CARGO_BIN_EXE_ryarn");

fn setup(name: &str) -> Setup {
    Setup::new(&Sandbox::new(name), Implementation::Ryarn(RYARN.into()))
}

#[track_caller]
fn assert_refuses_to_start(setup: &Setup, named: &[&str]) {
    let outcome = setup.spawn().wait(STEP_DEADLINE);
    assert_eq!(outcome.status.code(), Some(1), "{outcome:?}");
    // Earlier lines may mention a file or an address for other reasons.
    let names_it = |line: &str| {
        line.to_lowercase().contains("error") && named.iter().all(|word| line.contains(word))
    };
    let last_line = outcome.stderr.trim_end().lines().last().unwrap_or_default();
    let in_last_line = named.iter().all(|word| last_line.contains(word));
    assert!(
        in_last_line || outcome.stderr.lines().any(names_it),
        "{named:?} not named in:\n{}",
        outcome.stderr
    );
}

#[test]
fn a_taken_port_stops_the_start_and_is_named() {
    let setup = setup("taken-port");
    for address in setup.addresses.rpc() {
        let _taken = bind(address);
        assert_refuses_to_start(&setup, &[&address.to_string()]);
    }
}

#[test]
fn a_broken_xml_file_stops_the_start_and_is_named() {
    for file in ["core-site.xml", "yarn-site.xml", "capacity-scheduler.xml", "resource-types.xml"] {
        let mut setup = setup("broken-xml");
        let unclosed =
            "<configuration>\n<property>\n<name>key</value>\n</property>\n</configuration>\n";
        setup.conf.files.insert(file.to_owned(), unclosed.to_owned());
        assert_refuses_to_start(&setup, &[file]);
    }
}

#[test]
fn with_no_configuration_it_listens_on_loopback_only() {
    let ports = [
        ("yarn.resourcemanager.scheduler.address", 8030),
        ("yarn.resourcemanager.resource-tracker.address", 8031),
        ("yarn.resourcemanager.address", 8032),
        ("yarn.resourcemanager.admin.address", 8033),
        ("yarn.resourcemanager.webapp.address", 8088),
    ];
    let mut command = Command::new(RYARN);
    command.arg("serve").env_remove("HADOOP_CONF_DIR");
    let mut expected = Vec::new();
    for (key, port) in ports {
        let mut address = SocketAddr::from(([127, 0, 0, 1], port));
        // Where something else has the standard port, only the port is changed.
        if TcpListener::bind(address).is_err() {
            address = free_address();
            command.args([
                "-D",
                &format!("{key}=${{yarn.resourcemanager.hostname}}:{}", address.port()),
            ]);
        }
        expected.push(address);
    }

    let mut ryarn = Sandbox::new("no-configuration").spawn("ryarn", &mut command);
    wait_until_listening(&mut ryarn, &expected);

    assert_eq!(Observer::connect(expected[2]).queue("default").capacity(), 1.0);
    expected.sort();
    assert_eq!(listening_addresses(ryarn.pid()), expected);
}

#[test]
fn sigterm_ends_it_with_code_0_while_clients_are_connected() {
    let mut ryarn = ResourceManager::start(setup("sigterm"));
    let client = Observer::connect(ryarn.addresses().client);
    assert_eq!(client.nodes(), []);
    let _silent = TcpStream::connect(ryarn.addresses().tracker).unwrap();

    let outcome = ryarn.stop();
    assert_eq!(outcome.status.code(), Some(0), "{outcome:?}");

    // The closed connections linger in the kernel, and must not keep it from its ports.
    ryarn.restart();
    assert_eq!(Observer::connect(ryarn.addresses().client).nodes(), []);
}

/// A child that another test is starting may hold a copy of an earlier listener for a moment.
fn bind(address: SocketAddr) -> TcpListener {
    ryarn_rig::wait_for("the port", || {
        TcpListener::bind(address).map_err(|error| error.to_string())
    })
}
