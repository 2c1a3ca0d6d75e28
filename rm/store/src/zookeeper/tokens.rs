//! Delegation tokens, their keys and their last number, under `RMDTSecretManagerRoot`.

use std::collections::{BTreeMap, BTreeSet};

use zookeeper_client::{Client, Error};

use super::layout::{Layout, MAX_SPLIT_INDEX};
use super::load::{Entries, children, in_order, many};
use super::plan::Operation;
use crate::{Key, Write};

const KEY_PREFIX: &str = "DelegationKey_";
const TOKEN_PREFIX: &str = "RMDelegationToken_";

/// Those that exist of the nodes that one commit may touch, each with its number of children.
#[derive(Debug, Default)]
pub struct TokenNodes(BTreeMap<String, i32>);

/// Where a record can be.
struct Place {
    path: String,
    /// The node that it shares with tokens whose numbers differ only in their last digits.
    split_parent: Option<String>,
}

impl Layout {
    /// The folders, each after its parent.
    pub(super) fn token_dirs(&self) -> impl Iterator<Item = String> {
        let tokens = (0..=MAX_SPLIT_INDEX).map(|index| self.tokens(index));
        [self.node("RMDTSecretManagerRoot"), self.token_keys()].into_iter().chain(tokens)
    }

    fn token_keys(&self) -> String {
        self.node("RMDTSecretManagerRoot/RMDTMasterKeysRoot")
    }

    fn tokens(&self, split_index: usize) -> String {
        match split_index {
            0 => self.node("RMDTSecretManagerRoot/RMDelegationTokensRoot"),
            index => format!("{}/{index}", self.tokens(0)),
        }
    }

    fn token(&self, number: i32, split_index: usize) -> Place {
        let dir = self.tokens(split_index);
        if split_index == 0 {
            return Place { path: format!("{dir}/{TOKEN_PREFIX}{number}"), split_parent: None };
        }
        let name = format!("{dir}/{TOKEN_PREFIX}{number:04}");
        let (stem, end) = name.split_at(name.len() - split_index);
        Place { path: format!("{stem}/{end}"), split_parent: Some(stem.to_owned()) }
    }

    /// The first is for a new record. There are none for a key that is not about tokens.
    fn token_places(&self, key: &Key) -> Vec<Place> {
        let only = |path| vec![Place { path, split_parent: None }];
        match *key {
            Key::DelegationSequence => only(self.node(&format!("RMDTSecretManagerRoot/{key}"))),
            Key::DelegationKey(_) => only(format!("{}/{key}", self.token_keys())),
            Key::DelegationToken(number) => {
                let others = (0..=MAX_SPLIT_INDEX).filter(|&index| index != self.token_split_index);
                let indexes = [self.token_split_index].into_iter().chain(others);
                indexes.map(|index| self.token(number, index)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl TokenNodes {
    /// They are read for each commit, so one whose fate is unknown leaves nothing to repair.
    pub async fn read(client: &Client, layout: &Layout, writes: &[Write]) -> Result<Self, Error> {
        let keys = writes.iter().map(|(Write::Put(key, _) | Write::Remove(key))| key);
        let places = keys.flat_map(|key| layout.token_places(key));
        let paths = places.flat_map(|place| place.split_parent.into_iter().chain([place.path]));
        let paths = Vec::from_iter(paths.collect::<BTreeSet<_>>());
        let nodes = many(client, &paths).await?;
        let found = paths.into_iter().zip(nodes).filter_map(|(path, node)| Some((path, node?.1)));
        Ok(Self(found.collect()))
    }

    pub fn plan<'a>(&mut self, layout: &Layout, write: &'a Write, out: &mut Vec<Operation<'a>>) {
        match write {
            Write::Put(key, value) => self.put(layout.token_places(key), value, out),
            Write::Remove(key) => {
                layout.token_places(key).into_iter().for_each(|place| self.remove(place, out));
            }
        }
    }

    fn put<'a>(&mut self, mut places: Vec<Place>, value: &'a [u8], out: &mut Vec<Operation<'a>>) {
        if let Some(place) = places.iter().find(|place| self.0.contains_key(&place.path)) {
            return out.push(Operation::Set(place.path.clone(), value.into()));
        }
        let Place { path, split_parent } = places.swap_remove(0);
        if let Some(parent) = split_parent {
            if !self.0.contains_key(&parent) {
                out.push(Operation::Create(parent.clone(), Vec::new().into()));
            }
            *self.0.entry(parent).or_default() += 1;
        }
        self.0.insert(path.clone(), 0);
        out.push(Operation::Create(path, value.into()));
    }

    fn remove(&mut self, Place { path, split_parent }: Place, out: &mut Vec<Operation<'_>>) {
        if self.0.remove(&path).is_none() {
            return;
        }
        out.push(Operation::Delete(path));
        if let Some(parent) = split_parent
            && let Some(children) = self.0.get_mut(&parent)
        {
            *children -= 1;
            if *children == 0 {
                self.0.remove(&parent);
                out.push(Operation::Delete(parent));
            }
        }
    }
}

/// Every record. Stock makes the node of the last number before it has one, with no data.
pub async fn load(client: &Client, layout: &Layout) -> Result<Entries, Error> {
    let names = children(client, layout.token_keys()).await?;
    let keys = names.iter().filter_map(|name| name.strip_prefix(KEY_PREFIX)?.parse().ok());
    let keys = keys.map(Key::DelegationKey).chain([Key::DelegationSequence]);
    let mut paths: BTreeMap<_, _> =
        keys.map(|key| (key.clone(), layout.token_places(&key).swap_remove(0).path)).collect();
    for split_index in 0..=MAX_SPLIT_INDEX {
        for number in numbers(client, layout, split_index).await? {
            paths.insert(Key::DelegationToken(number), layout.token(number, split_index).path);
        }
    }
    let nodes = many(client, &Vec::from_iter(paths.values().cloned())).await?;
    let found = paths.into_keys().zip(nodes).filter_map(|(key, node)| Some((key, node?.0)));
    Ok(found.filter(|(_, value)| !value.is_empty()).collect())
}

async fn numbers(client: &Client, layout: &Layout, split_index: usize) -> Result<Vec<i32>, Error> {
    let dir = layout.tokens(split_index);
    let mut names = children(client, dir.clone()).await?;
    names.retain(|name| name.starts_with(TOKEN_PREFIX));
    if split_index > 0 {
        let ends = in_order(names.iter().map(|stem| children(client, format!("{dir}/{stem}"))));
        let joined = names.iter().zip(ends.await?);
        names = joined
            .flat_map(|(stem, ends)| ends.into_iter().map(move |end| format!("{stem}{end}")))
            .collect();
    }
    Ok(names.iter().filter_map(|name| name[TOKEN_PREFIX.len()..].parse().ok()).collect())
}
