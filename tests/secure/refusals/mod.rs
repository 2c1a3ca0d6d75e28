//! Each RPC method and each HTTP route, tried by each kind of caller who must not get through.
//! `RYARN_TEST_RM=stock` runs the same tables against stock; some rows have its own answer.

mod http;
mod rpc;

use std::time::{Duration, Instant};

use hadoop_proto::common::*;
use hadoop_proto::yarn::*;
use hadoop_proto::{methods as m, resource};
use ryarn_peers::pretend::{Master, first_attempt};
use ryarn_rig::{Addresses, ResourceManager, Rpc, Setup, wait_for};

use crate::scene::{Scene, guard, sandbox_for_one};
use crate::support::secure;

/// How long a delegation token lasts. Each check of a live or cancelled one gets a new one.
const TOKEN_LIFE: Duration = Duration::from_secs(6);
/// A whole hour, far ahead.
const ARRIVAL_MS: i64 = 4_000_003_200_000;

/// The scene, with what the tables refer to.
struct Trial {
    scene: Scene,
    reservation: ReservationIdProto,
    /// An id that no application has yet.
    free_id: ApplicationIdProto,
    expired: TokenProto,
    /// The AMRM tokens of the application, of another that runs, and of one that has ended.
    own: TokenProto,
    other: TokenProto,
    ended: TokenProto,
    /// Where the answers were not those of the tables.
    faults: Vec<String>,
}

#[test]
fn a_caller_without_the_right_is_refused_and_changes_nothing() {
    let mut trial = Trial::start();
    let before = trial.state();
    rpc::refuse(&mut trial);
    http::refuse(&mut trial);
    assert!(trial.faults.is_empty(), "{}", trial.faults.join("\n"));
    ryarn_rig::assert_same(&before, &trial.state());
    rpc::admit(&mut trial);
    assert!(trial.faults.is_empty(), "{}", trial.faults.join("\n"));
}

impl Trial {
    fn start() -> Self {
        let sandbox = sandbox_for_one("refusals");
        let (kdc, mut setup) = secure(&sandbox);
        guard(&mut setup, &kdc);
        fail_over_by_hand(&mut setup);
        (setup
            .conf
            .yarn
            .set("yarn.resourcemanager.delegation.token.renew-interval", TOKEN_LIFE.as_millis()))
        .set("yarn.resourcemanager.nodes.exclude-path", sandbox.file("excluded", "").display());
        let rm = ResourceManager::start(setup);
        wait_for("the transition to active", || {
            let request = TransitionToActiveRequestProto::default();
            Rpc::connect(rm.addresses().admin, m::HA_SERVICE, kdc.auth("admin"))
                .and_then(|admin| admin.call::<m::TransitionToActive>(&request))
                .map_err(|error| error.to_string())
        });
        let scene = Scene::new(kdc, rm, |_| ());
        let (expired, issued_by) = (scene.token(), Instant::now());
        let (addresses, alice) = (scene.rm.addresses(), &scene.alice);
        let [other, ended] = [(); 2].map(|()| {
            let master = Master::connect(addresses, alice, &alice.new_application());
            let token = alice.token(master.application);
            master.register().unwrap();
            alice.observer.wait_for_application(
                &master.application.to_string(),
                YarnApplicationStateProto::Running,
            );
            (master.application, token)
        });
        alice.kill(ended.0);
        let reservation = book(&scene);
        let admin = scene.connect(m::ADMINISTRATION, "admin");
        admin.call::<m::AddToClusterNodeLabels>(&rpc::new_label("old")).unwrap();

        // From now on a refresh would show.
        let mut conf = scene.rm.setup().conf.clone();
        conf.capacity.set("yarn.scheduler.capacity.root.other.maximum-capacity", 90);
        conf.write(scene.rm.conf_dir());
        sandbox.file("excluded", scene.node.id.host());
        for user in ["mallory", "eve"] {
            scene.kdc.tickets(user);
        }
        std::thread::sleep(TOKEN_LIFE.saturating_sub(issued_by.elapsed()));
        let free_id = alice.new_application().application_id.unwrap();
        let [own, other, ended] = [scene.am_token.clone(), other.1, ended.1];
        Self { scene, reservation, free_id, expired, own, other, ended, faults: Vec::new() }
    }

    fn cancelled(&self) -> TokenProto {
        let token = self.scene.token();
        self.scene.cancel(&token).unwrap();
        token
    }

    fn expect(&mut self, case: String, found: impl ToString, expected: impl ToString) {
        let (found, expected) = (found.to_string(), expected.to_string());
        if found != expected {
            self.faults.push(format!("{case}: {found}, and not {expected}"));
        }
    }

    /// All that a call could change, a line for each thing.
    fn state(&mut self) -> String {
        let Scene { alice, master, node, rm, .. } = &mut self.scene;
        let (observer, mut lines) = (&alice.observer, Vec::new());
        for it in observer.applications() {
            let deadlines = it.app_timeouts.iter().flat_map(|it| &it.application_timeout);
            let deadlines = Vec::from_iter(deadlines.map(|it| it.expire_time()));
            let (id, state) = (it.application_id.unwrap(), it.yarn_application_state());
            let attempts = observer.attempts(&id.to_string());
            let attempts =
                Vec::from_iter(attempts.iter().map(|it| it.yarn_application_attempt_state()));
            lines.push(format!(
                "{id} {state:?} {} {:?} {deadlines:?} {attempts:?}",
                it.queue(),
                it.priority
            ));
        }
        let containers = observer.containers(first_attempt(master.application));
        lines.extend(containers.iter().map(|it| it.container_id.unwrap().to_string()));
        for it in observer.nodes() {
            let traits = (&it.capability, &it.node_labels, &it.node_attributes);
            lines.push(format!("{:?} {:?} {traits:?}", it.node_id, it.node_state()));
        }
        let orders = node.heartbeat();
        let work = (&orders.containers_to_signal, &orders.containers_to_cleanup);
        lines.push(format!("{:?} {work:?}", orders.node_action()));
        let allocation = master.allocate(Default::default()).unwrap();
        lines.push(format!("{:?}", allocation.completed_container_statuses));
        lines.push(format!("{:?}", observer.queue("other").maximum_capacity));
        lines.push(format!("{:?}", alice.rpc.call::<m::GetClusterNodeLabels>(&Default::default())));
        lines.push(format!("{:?}", alice.rpc.call::<m::ListReservations>(&rpc::listing())));
        lines.sort();
        let ha =
            Rpc::connect(rm.addresses().admin, m::HA_SERVICE, rm.setup().auth("admin")).unwrap();
        lines.push(format!("{:?}", ha.call::<m::GetServiceStatus>(&Default::default())));
        lines.join("\n")
    }
}

/// So that the admin port has its second protocol. The other member is never started.
fn fail_over_by_hand(setup: &mut Setup) {
    for (id, addresses) in [("rm1", setup.addresses), ("rm2", Addresses::free())] {
        for (key, address) in addresses.by_key() {
            let address = format!("localhost:{}", address.port());
            setup.conf.yarn.remove(key).set(&format!("{key}.{id}"), address);
        }
    }
    (setup.conf.yarn.set("yarn.resourcemanager.ha.enabled", true))
        .set("yarn.resourcemanager.ha.automatic-failover.enabled", false)
        .set("yarn.resourcemanager.ha.rm-ids", "rm1,rm2")
        .set("yarn.resourcemanager.ha.id", "rm1");
    setup.ready_when_listening = vec![setup.addresses.admin, setup.addresses.web];
}

fn book(scene: &Scene) -> ReservationIdProto {
    let rpc = &scene.alice.rpc;
    let id = rpc.call::<m::GetNewReservation>(&Default::default()).unwrap().reservation_id.unwrap();
    // Stock's plan has no room until it has next followed the queue.
    wait_for("the booking", || {
        rpc.call::<m::SubmitReservation>(&booking(id, 0)).map_err(|error| error.to_string())
    });
    id
}

/// For one container, in the `hour`th hour from [`ARRIVAL_MS`].
fn booking(id: ReservationIdProto, hour: i64) -> ReservationSubmissionRequestProto {
    let arrival = ARRIVAL_MS + hour * 3_600_000;
    let request = ReservationRequestProto {
        capability: Some(resource(1024, 1)),
        duration: Some(60_000),
        ..Default::default()
    };
    let requests =
        ReservationRequestsProto { reservation_resources: vec![request], interpreter: None };
    ReservationSubmissionRequestProto {
        queue: Some("root.booked".into()),
        reservation_id: Some(id),
        reservation_definition: Some(ReservationDefinitionProto {
            reservation_requests: Some(requests),
            arrival: Some(arrival),
            deadline: Some(arrival + 60_000),
            reservation_name: Some("night".into()),
            ..Default::default()
        }),
    }
}
