//! A plain submission.

use std::sync::Arc;

use ryarn_cluster::{ApplicationId, Ask, AskKey, Resource, Submission};
use ryarn_conf::Principal;

/// A submission that leaves every choice to the ResourceManager. Without a size, its AM is
/// unmanaged.
pub fn submission(
    id: ApplicationId,
    owner: &Arc<Principal>,
    queue: &str,
    am_size: Option<Resource>,
) -> Submission {
    let am_ask = |size| Ask {
        key: AskKey { priority: 0, request_id: 0 },
        place: None,
        size,
        count: 1,
        relax_locality: true,
        label: None,
    };
    Submission {
        kind: "SIMULATED".into(),
        am_asks: am_size.map(|size| vec![am_ask(size)]),
        ..Submission::plain(id, Arc::clone(owner), queue)
    }
}
