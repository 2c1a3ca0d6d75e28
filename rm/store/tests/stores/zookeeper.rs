use ryarn_conf::{Settings, StoreSettings};
use ryarn_rig::{Sandbox, ZooKeeper, wait_for};
use ryarn_store::zookeeper::{Session, ZooKeeperStore};
use ryarn_store::{Key, MemoryStore, Opened, Store, StoreError, Write};
use tokio::runtime::Runtime;
use zookeeper_client::{Acls, Client, CreateMode, CreateOptions};

use crate::{application, attempt, exercise, random_writes};

const ROOT: &str = "/rmstore/ZKRMStateRoot";
const OPEN: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());
pub const PAIR: &str =
    "ha.enabled=true ha.rm-ids=a,b ha.id=a cluster-id=c hostname.a=127.0.0.1 hostname.b=127.0.0.1";

/// A server, and a plain client to look with.
pub struct Site {
    pub server: ZooKeeper,
    pub client: Client,
    pub runtime: Runtime,
}

impl Site {
    pub fn start() -> Self {
        let (server, runtime) = (ZooKeeper::start(&Sandbox::new("store")), Runtime::new().unwrap());
        let client = runtime.block_on(Client::connect(&server.address().to_string())).unwrap();
        Self { server, client, runtime }
    }

    /// `words` are `key=value`, without `yarn.resourcemanager.`.
    pub fn settings(&self, words: &str) -> Settings {
        let words = format!(
            "recovery.enabled=true zk-address={} zk-max-znode-size.bytes=32768 {words}
             store.class=org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore",
            self.server.address()
        );
        let pairs = words.split_whitespace().map(|word| word.split_once('=').unwrap());
        let pairs = pairs.map(|(key, value)| (format!("yarn.resourcemanager.{key}"), value));
        Settings::from_pairs(pairs).unwrap()
    }

    fn open(&self, words: &str) -> Result<Opened, StoreError> {
        let settings = self.settings(words);
        let StoreSettings::ZooKeeper(own) = &settings.recovery.store else { unreachable!() };
        let session = self.runtime.block_on(Session::connect(&settings.zookeeper))?;
        let mut opened = ZooKeeperStore::open(session, &settings, own)?;
        opened.store.load()?;
        Ok(opened)
    }

    fn data(&self, name: &str) -> Option<Vec<u8>> {
        let node = self.runtime.block_on(self.client.get_data(&format!("{ROOT}/{name}")));
        node.ok().map(|(data, _)| data)
    }

    fn set(&self, name: &str, data: &[u8]) {
        self.runtime.block_on(self.client.set_data(&format!("{ROOT}/{name}"), data, None)).unwrap();
    }
}

#[test]
fn it_keeps_what_a_model_keeps_under_changing_split_indexes_and_through_an_outage() {
    let mut site = Site::start();
    let (mut model, mut random) = (MemoryStore::default(), fastrand::Rng::with_seed(2));
    for (epoch, split_index) in [0, 1, 2, 4, 3, 0].into_iter().enumerate() {
        let words = ["appid", "delegation-token"]
            .map(|kind| format!("zk-{kind}-node.split-index={split_index}"));
        let mut opened = site.open(&words.join(" ")).unwrap();
        assert_eq!((opened.epoch, opened.follows_ryarn), (epoch as u64, epoch > 0));
        exercise(&mut *opened.store, &mut model, &mut random);
    }

    let mut store = site.open("zk-appid-node.split-index=1 zk-timeout-ms=1000").unwrap().store;
    site.server.kill();
    let writes = random_writes(&mut random);
    assert!(matches!(store.commit(&writes), Err(StoreError::Unavailable(_))));
    site.server.restart();
    wait_for("the commit", || store.commit(&writes).map_err(|error| error.to_string()));
    model.commit(&writes).unwrap();
    exercise(&mut *store, &mut model, &mut random);
}

#[test]
fn the_layout_is_stocks_and_what_is_not_ours_stays() {
    let site = Site::start();
    let foreign = format!("{ROOT}/ProxyCARoot/caCert");
    site.runtime.block_on(site.client.mkdir(&foreign, &OPEN)).unwrap();
    let mut store = site
        .open("zk-appid-node.split-index=2 zk-delegation-token-node.split-index=3 epoch=7")
        .unwrap()
        .store;
    store
        .commit(&[Write::Put(application(42), vec![1]), Write::Put(attempt(42, 1), vec![2])])
        .unwrap();

    let parent = "RMAppRoot/HIERARCHIES/2/application_17_00";
    assert_eq!(site.data("RMVersionNode").unwrap(), [8, 1, 16, 5]);
    assert_eq!(site.data("EpochNode").unwrap(), [8, 8]);
    assert_eq!(site.data(&format!("{parent}/42/appattempt_17_0042_000001")).unwrap(), [2]);
    // Stock cannot recover from either if it has no bytes.
    assert_eq!(site.data("AMRMTokenSecretManagerRoot"), None);
    assert_eq!(site.data("RMDTSecretManagerRoot/RMDTSequentialNumber"), None);

    let tokens = "RMDTSecretManagerRoot/RMDelegationTokensRoot/3/RMDelegationToken_0";
    store.commit(&[Write::Put(Key::DelegationToken(42), vec![6])]).unwrap();
    assert_eq!(site.data(&format!("{tokens}/042")).unwrap(), [6]);
    store.commit(&[Write::Remove(Key::DelegationToken(42))]).unwrap();
    assert_eq!(site.data(tokens), None);

    // As after a commit whose answer was lost, a node is there that the store does not know of.
    let unknown = format!("{ROOT}/{parent}/43");
    site.runtime.block_on(site.client.create(&unknown, &[], &OPEN)).unwrap();
    let writes = [Write::Put(application(43), vec![3]), Write::Put(attempt(43, 1), vec![4])];
    assert!(matches!(store.commit(&writes), Err(StoreError::Unavailable(_))));
    store.commit(&writes).unwrap();
    assert_eq!(site.data(&format!("{parent}/43")).unwrap(), [3]);

    let aside = "RyarnRoot/v1/SetAside/application_17_0043";
    assert_eq!(
        store.keep_aside(&application(43), &[5; 30_000]).unwrap(),
        format!("{ROOT}/{aside}")
    );
    let parts = [site.data(aside).unwrap(), site.data(&format!("{aside}.2")).unwrap()];
    assert!(parts.concat() == [5; 30_000]);

    let oversized = store.commit(&[Write::Put(application(1), vec![0; 32_768])]).unwrap_err();
    assert!(oversized.to_string().contains("application_17_0001 has 32768 bytes"), "{oversized}");
    store.commit(&[42, 43].map(|number| Write::Remove(application(number)))).unwrap();
    assert_eq!(site.data(parent), None);
    assert!(site.data("ProxyCARoot/caCert").is_some());

    site.set("EpochNode", &[8, 20]);
    let opened = site.open("epoch=7").unwrap();
    assert_eq!((opened.epoch, opened.follows_ryarn), (20, false));
    site.set("EpochNode", b"garbage");
    assert!(site.open("epoch=7").unwrap().epoch > 8);
    site.set("RMVersionNode", &[8, 2, 16, 0]);
    assert!(site.open("").err().unwrap().to_string().contains("has version 2.0"));
}

#[test]
fn whoever_opens_the_store_fences_the_one_before() {
    let site = Site::start();
    for words in ["", PAIR] {
        let mut old = site.open(words).unwrap().store;
        assert_eq!(old.probe(), Ok(()));
        let mut new = site.open(words).unwrap().store;
        assert_eq!(old.probe(), Err(StoreError::Fenced));
        assert_eq!(old.commit(&[Write::Put(Key::AmRmKeys, vec![1])]), Err(StoreError::Fenced));
        assert_eq!(new.load().unwrap(), []);
    }
    // This is how a stock ResourceManager begins each write.
    let lock = format!("{ROOT}/RM_ZK_FENCING_LOCK");
    let created = site.runtime.block_on(site.client.create(&lock, &[], &OPEN));
    assert_eq!(created.unwrap_err(), zookeeper_client::Error::NoAuth);

    // And this is all that it has done when it starts to read.
    let mut ours = site.open(PAIR).unwrap().store;
    site.runtime.block_on(site.client.set_acl(ROOT, &Acls::anyone_read(), None)).unwrap();
    assert_eq!(ours.probe(), Err(StoreError::Fenced));
    assert_eq!(ours.commit(&[Write::Put(Key::AmRmKeys, vec![1])]), Err(StoreError::Fenced));
}
