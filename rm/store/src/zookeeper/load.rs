//! Reading the whole store, with many requests under way at once.

use futures_util::stream::{self, StreamExt, TryStreamExt};
use zookeeper_client::{Client, Error};

use super::layout::{
    APPLICATION_PREFIX, ATTEMPT_PREFIX, Application, Index, Layout, MAX_SPLIT_INDEX,
};
use crate::Key;

/// Below the 1,000 at which a server starts to hold its clients back.
const READS_UNDER_WAY: usize = 512;

pub type Entries = Vec<(Key, Vec<u8>)>;

/// Every record, and where the applications are.
pub async fn everything(client: &Client, layout: &Layout) -> Result<(Entries, Index), Error> {
    let mut places = Vec::new();
    for split_index in 0..=MAX_SPLIT_INDEX {
        let ids = application_ids(client, layout, split_index).await?;
        places.extend(ids.into_iter().map(|id| (id, split_index)));
    }
    places.sort();
    places.dedup_by(|a, b| a.0 == b.0);
    let nodes = in_order(places.iter().map(|(id, at)| data(client, layout.application(id, *at))));
    let nodes = nodes.await?;
    let found = places.into_iter().zip(nodes).filter_map(|(place, node)| Some((place, node?)));
    let applications = in_order(found.map(|((id, split_index), (value, count))| async move {
        let attempts = attempts(client, layout.application(&id, split_index), &id, count).await?;
        Ok((id, split_index, value, attempts))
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
    for key in [Key::AmRmKeys, Key::Labels, Key::KnownNodes] {
        let value = single(client, layout, &key).await?;
        entries.extend(value.filter(|value| !value.is_empty()).map(|value| (key, value)));
    }
    Ok((entries, index))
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

/// A node's data and its number of children.
pub async fn data(client: &Client, path: String) -> Result<Option<(Vec<u8>, i32)>, Error> {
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

/// An application's `count` children, with their data.
async fn attempts(
    client: &Client,
    path: String,
    id: &str,
    count: i32,
) -> Result<Vec<(String, Vec<u8>)>, Error> {
    if count == 0 {
        return Ok(Vec::new());
    }
    // An only child is nearly always the first attempt, which saves asking for its name.
    let first = format!("{ATTEMPT_PREFIX}{}_000001", &id[APPLICATION_PREFIX.len()..]);
    if count == 1
        && let Some((value, _)) = data(client, format!("{path}/{first}")).await?
    {
        return Ok(vec![(first, value)]);
    }
    let mut names = children(client, path.clone()).await?;
    names.sort();
    let values = in_order(names.iter().map(|name| data(client, format!("{path}/{name}")))).await?;
    Ok(names.into_iter().zip(values).filter_map(|(name, node)| Some((name, node?.0))).collect())
}

async fn in_order<T>(
    reads: impl Iterator<Item = impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    stream::iter(reads).buffered(READS_UNDER_WAY).try_collect().await
}
