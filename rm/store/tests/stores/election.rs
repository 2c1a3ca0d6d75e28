use std::time::Duration;

use ryarn_store::zookeeper::{Candidacy, Session};
use tokio::time::timeout;

use crate::zookeeper::{PAIR, Site};

const PATIENCE: Duration = Duration::from_secs(30);

#[test]
fn each_elector_has_one_winner_at_a_time_and_keeps_clear_of_the_other() {
    let site = Site::start();
    let contend = async |is_curator: bool, rm_id: &str| {
        let settings =
            site.settings(&format!("{PAIR} ha.curator-leader-elector.enabled={is_curator}"));
        let session = Session::connect(&settings.zookeeper).await.unwrap();
        let election = settings.ha.unwrap().election.unwrap();
        let winning = tokio::spawn(Candidacy::win(session.clone(), election, rm_id.to_owned()));
        (session, winning)
    };
    let dir = "/yarn-leader-election/c";
    site.runtime.block_on(async {
        for (is_curator, lock_data) in [(false, &b"\x0a\x01c\x12\x01b"[..]), (true, b"b")] {
            let (first_session, first) = contend(is_curator, "a").await;
            let first = first.await.unwrap().unwrap();
            let (second_session, mut second) = contend(is_curator, "b").await;
            assert!(timeout(Duration::from_millis(300), &mut second).await.is_err());
            let mixed = contend(!is_curator, "b").await.1.await.unwrap().err().unwrap();
            assert!(mixed.to_string().contains("uses the other elector"), "{mixed}");

            let lease = first.lease();
            assert!(lease.holds());
            first.resign().await;
            assert!(!lease.holds());
            drop(first);
            first_session.close().await;
            let second = timeout(PATIENCE, second).await.unwrap().unwrap().unwrap();

            let mut names = site.client.list_children(dir).await.unwrap();
            names.retain(|name| name != "ActiveBreadCrumb");
            let [lock] = &names[..] else { panic!("{names:?}") };
            let lock = format!("{dir}/{lock}");
            assert_eq!(site.client.get_data(&lock).await.unwrap().0, lock_data);
            site.client.delete(&lock, None).await.unwrap();
            assert!(
                timeout(PATIENCE, second.hold())
                    .await
                    .unwrap()
                    .contains("lock in ZooKeeper is gone")
            );
            assert!(!second.lease().holds());
            drop(second);
            second_session.close().await;
        }
    });
}
