//! Reading the whole store, with many requests under way at once.

use std::collections::BTreeSet;

use futures_util::stream::{self, StreamExt, TryStreamExt};
use zookeeper_client::{Client, Error, MultiReadResult};

use super::layout::{
    APPLICATION_PREFIX, ATTEMPT_PREFIX, Application, Index, Layout, MAX_SPLIT_INDEX,
};
use crate::{Key, Write};

/// Below the 1,000 at which a server starts to hold its clients back.
const READS_UNDER_WAY: usize = 512;
const NODES_IN_A_REQUEST: usize = 64;

pub type Entries = Vec<(Key, Vec<u8>)>;
/// A node's data and its number of children.
type Node = (Vec<u8>, i32);

/// Every record, and where the applications are.
pub async fn everything(client: &Client, layout: &Layout) -> Result<(Entries, Index), Error> {
    let mut places = Vec::new();
    for split_index in 0..=MAX_SPLIT_INDEX {
        let ids = application_ids(client, layout, split_index).await?;
        places.extend(ids.into_iter().map(|id| (id, split_index)));
    }
    places.sort();
    places.dedup_by(|a, b| a.0 == b.0);
    let paths: Vec<_> = places.iter().map(|(id, at)| layout.application(id, *at)).collect();
    let nodes = many(client, &paths).await?;
    let found = places.into_iter().zip(nodes).filter_map(|(place, node)| Some((place, node?)));
    let found: Vec<_> = found.collect();

    // An only child is nearly always the first attempt, which saves asking for its name.
    let guesses = found.iter().filter(|(_, (_, count))| *count == 1);
    let guesses = guesses
        .map(|((id, at), _)| format!("{}/{}", layout.application(id, *at), first_attempt(id)));
    let mut guessed = many(client, &guesses.collect::<Vec<_>>()).await?.into_iter();
    let applications = in_order(found.into_iter().map(|((id, split_index), (value, count))| {
        let guess = if count == 1 { guessed.next().flatten() } else { None };
        async move {
            let attempts = match guess {
                Some((attempt, _)) => vec![(first_attempt(&id), attempt)],
                None if count == 0 => Vec::new(),
                None => with_data(client, layout.application(&id, split_index)).await?,
            };
            Ok((id, split_index, value, attempts))
        }
    }));

    let (mut entries, mut index) = (Vec::new(), Index::new());
    for (id, split_index, value, attempts) in applications.await? {
        let key = |attempt| Key::Application { id: id.clone(), attempt };
        entries.push((key(None), value));
        let names = attempts.iter().map(|(name, _)| name.clone()).collect();
        let attempts = attempts.into_iter().filter(|(name, _)| name.starts_with(ATTEMPT_PREFIX));
        entries.extend(attempts.map(|(name, value)| (key(Some(name)), value)));
        index.insert(id, Application { split_index, attempts: names });
    }
    for key in [Key::AmRmKeys].into_iter().chain(Key::OWN.iter().cloned()) {
        let value = single(client, layout, &key).await?;
        entries.extend(value.filter(|value| !value.is_empty()).map(|value| (key, value)));
    }
    entries.extend(sla(client, layout).await?);
    entries.extend(reservations(client, layout).await?);
    entries.extend(super::tokens::load(client, layout).await?);
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok((entries, index))
}

/// Those that exist, of the nodes of the plans and reservations that are to be written.
pub async fn reservation_nodes(
    client: &Client,
    layout: &Layout,
    writes: &[Write],
) -> Result<BTreeSet<String>, Error> {
    let mut paths = BTreeSet::new();
    for Write::Put(key, _) | Write::Remove(key) in writes {
        if let Key::Reservation { plan, id } = key {
            paths.extend(layout.reservation(plan, id));
        }
    }
    let stats = in_order(paths.iter().map(|path| client.check_stat(path))).await?;
    Ok(paths.into_iter().zip(stats).filter_map(|(path, stat)| stat.map(|_| path)).collect())
}

async fn reservations(client: &Client, layout: &Layout) -> Result<Entries, Error> {
    let mut entries = Vec::new();
    for plan in children(client, layout.plans()).await? {
        let found = with_data(client, format!("{}/{plan}", layout.plans())).await?;
        let key = |id| Key::Reservation { plan: plan.clone(), id };
        entries.extend(found.into_iter().map(|(id, value)| (key(id), value)));
    }
    Ok(entries)
}

async fn sla(client: &Client, layout: &Layout) -> Result<Entries, Error> {
    let found = with_data(client, layout.sla()).await?;
    Ok(found.into_iter().map(|(name, value)| (Key::Sla(name), value)).collect())
}

/// Where one application is, after a write whose fate is unknown.
pub async fn find(
    client: &Client,
    layout: &Layout,
    id: &str,
) -> Result<Option<Application>, Error> {
    for split_index in 0..=MAX_SPLIT_INDEX {
        match client.list_children(&layout.application(id, split_index)).await {
            Ok(names) => {
                return Ok(Some(Application {
                    split_index,
                    attempts: names.into_iter().collect(),
                }));
            }
            Err(Error::NoNode) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// A node's children; none if it is missing.
pub async fn children(client: &Client, path: String) -> Result<Vec<String>, Error> {
    match client.list_children(&path).await {
        Err(Error::NoNode) => Ok(Vec::new()),
        result => result,
    }
}

/// A node, unless it is missing.
pub async fn data(client: &Client, path: String) -> Result<Option<Node>, Error> {
    match client.get_data(&path).await {
        Ok((value, stat)) => Ok(Some((value, stat.num_children))),
        Err(Error::NoNode) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Our own records are in parts, and their nodes have the parts' names, one to a line.
async fn single(client: &Client, layout: &Layout, key: &Key) -> Result<Option<Vec<u8>>, Error> {
    let path = layout.single(key);
    let Some((head, _)) = data(client, path.clone()).await? else {
        return Ok(None);
    };
    if *key == Key::AmRmKeys {
        return Ok(Some(head));
    }
    let names = String::from_utf8_lossy(&head);
    let names = names
        .lines()
        .filter(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'));
    let parts = in_order(names.map(|name| data(client, format!("{path}/{name}")))).await?;
    Ok(Some(parts.into_iter().flatten().flat_map(|(part, _)| part).collect()))
}

async fn application_ids(
    client: &Client,
    layout: &Layout,
    split_index: usize,
) -> Result<Vec<String>, Error> {
    let dir = layout.applications(split_index);
    let mut names = children(client, dir.clone()).await?;
    names.retain(|name| name.starts_with(APPLICATION_PREFIX));
    if split_index == 0 {
        return Ok(names);
    }
    let ends = in_order(names.iter().map(|stem| children(client, format!("{dir}/{stem}")))).await?;
    let ids = names.iter().zip(ends).flat_map(|(stem, ends)| {
        ends.into_iter()
            .filter(|end| end.len() == split_index)
            .map(move |end| format!("{stem}{end}"))
    });
    Ok(ids.collect())
}

fn first_attempt(id: &str) -> String {
    format!("{ATTEMPT_PREFIX}{}_000001", &id[APPLICATION_PREFIX.len()..])
}

/// A node's children, with their data.
async fn with_data(client: &Client, path: String) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let mut names = children(client, path.clone()).await?;
    names.sort();
    let values = in_order(names.iter().map(|name| data(client, format!("{path}/{name}")))).await?;
    Ok(names.into_iter().zip(values).filter_map(|(name, node)| Some((name, node?.0))).collect())
}

/// The nodes at `paths`. A request costs a server far more than a node in it does.
pub async fn many(client: &Client, paths: &[String]) -> Result<Vec<Option<Node>>, Error> {
    let requests = paths.chunks(NODES_IN_A_REQUEST).map(|paths| in_one_request(client, paths));
    let requests = stream::iter(requests).buffered(READS_UNDER_WAY / NODES_IN_A_REQUEST);
    match requests.try_concat().await {
        // A server before 3.6 does not know the request. Any other fault will show again.
        Err(_) => in_order(paths.iter().map(|path| data(client, path.clone()))).await,
        nodes => nodes,
    }
}

async fn in_one_request(client: &Client, paths: &[String]) -> Result<Vec<Option<Node>>, Error> {
    let mut request = client.new_multi_reader();
    paths.iter().try_for_each(|path| request.add_get_data(path))?;
    let results = request.commit().await?;
    if results.len() != paths.len() {
        return Err(Error::Unimplemented);
    }
    let node = |result| match result {
        MultiReadResult::Data { data, stat } => Ok(Some((data, stat.num_children))),
        MultiReadResult::Error { err: Error::NoNode } => Ok(None),
        MultiReadResult::Error { err } => Err(err),
        _ => Err(Error::Unimplemented),
    };
    results.into_iter().map(node).collect()
}

pub async fn in_order<T>(
    reads: impl Iterator<Item = impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    stream::iter(reads).buffered(READS_UNDER_WAY).try_collect().await
}
