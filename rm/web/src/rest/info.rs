//! Who answers, and who asks.

use axum::extract::State;
use axum::response::Response;
use ryarn_conf::{Settings, StoreSettings};
use ryarn_server::{HADOOP_VERSION, own_user};

use super::{Format, Rest, Root};
use crate::Site;

const STOCK_STORES: &str = "org.apache.hadoop.yarn.server.resourcemanager.recovery";
/// What Hadoop says of a build that does not record its date.
const BUILT_ON: &str = "Unknown";
const NO_ELECTOR: &str =
    "Could not find leader elector. Verify both HA and automatic failover are enabled.";

/// `/info`. A standby answers it too: that is how clients find the active.
pub(super) async fn cluster(State(site): State<Site>, format: Format) -> Response {
    let serving = site.serving();
    let started_ms = serving.as_ref().map_or(0, |serving| serving.wire.rm_identifier);
    let build = format!("{HADOOP_VERSION} from ryarn {}", env!("CARGO_PKG_VERSION"));
    let is_elected = site.settings.ha.as_ref().is_some_and(|ha| ha.election.is_some());
    let session = match (is_elected, &serving) {
        (false, _) => NO_ELECTOR,
        (true, Some(_)) => "CONNECTED",
        (true, None) => "UNKNOWN",
    };
    format.reply(Root::Wrapped("clusterInfo"), |doc| {
        doc.field("id", started_ms)
            .field("startedOn", started_ms)
            .field("state", "STARTED")
            .field("haState", if serving.is_some() { "ACTIVE" } else { "STANDBY" })
            .field("rmStateStoreName", store_name(&site.settings))
            .field("resourceManagerVersion", HADOOP_VERSION)
            .field("resourceManagerBuildVersion", &build)
            .field("resourceManagerVersionBuiltOn", BUILT_ON)
            .field("hadoopVersion", HADOOP_VERSION)
            .field("hadoopBuildVersion", &build)
            .field("hadoopVersionBuiltOn", BUILT_ON)
            .field("haZooKeeperConnectionState", session);
    })
}

/// `/userinfo`.
pub(super) async fn user(rest: Rest) -> Response {
    let own = rest.users.login.user().map(str::to_owned).or_else(own_user);
    rest.format.reply(Root::Strings("clusterUserInfo"), |doc| {
        doc.field("rmLoginUser", own).field("requestedUser", &rest.caller.user);
    })
}

fn store_name(settings: &Settings) -> String {
    match settings.recovery.store {
        StoreSettings::Memory => format!("{STOCK_STORES}.NullRMStateStore"),
        StoreSettings::ZooKeeper(_) => format!("{STOCK_STORES}.ZKRMStateStore"),
        StoreSettings::Embedded(_) => "ryarn.EmbeddedStore".into(),
    }
}
