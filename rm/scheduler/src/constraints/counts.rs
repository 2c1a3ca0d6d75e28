//! How many containers bear each allocation tag, by node, by rack and in all.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Namespace, Scope, Tags, Wishes};
use crate::{ApplicationId, Node, NodeKey};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Place {
    Cluster,
    Rack(Arc<str>),
    Node(NodeKey),
}

/// The places are only looked up, so nothing follows hash order. No count is 0.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct TagCounts(FxHashMap<Place, BTreeMap<String, Bearers>>);

/// The containers with one tag in one place.
#[derive(Debug, Default, PartialEq)]
struct Bearers {
    count: u32,
    /// With each application's own tags, since its containers can outlast it by a heartbeat.
    by_application: BTreeMap<ApplicationId, (u32, Tags)>,
}

impl Place {
    pub fn of(node: &Node, scope: Scope) -> Self {
        match scope {
            Scope::Node => Self::Node(node.key),
            Scope::Rack => Self::Rack(Arc::clone(&node.rack)),
        }
    }
}

impl TagCounts {
    /// Counts a container on `node` (`sign` 1), or stops counting it (-1).
    #[cold]
    pub(crate) fn add(&mut self, wishes: &Wishes, node: &Node, sign: i32) {
        for place in [Place::Cluster, Place::of(node, Scope::Rack), Place::of(node, Scope::Node)] {
            let here = self.0.entry(place.clone()).or_default();
            for tag in wishes.tags.iter() {
                let bearers = here.entry(tag.clone()).or_default();
                bearers.add(wishes, sign);
                if bearers.count == 0 {
                    here.remove(tag);
                }
            }
            if here.is_empty() {
                self.0.remove(&place);
            }
        }
    }

    /// The containers with `tag` in a namespace, as the application `asker` means it.
    pub(super) fn count(
        &self,
        place: &Place,
        tag: &str,
        namespace: &Namespace,
        asker: ApplicationId,
    ) -> u32 {
        let Some(bearers) = self.0.get(place).and_then(|here| here.get(tag)) else {
            return 0;
        };
        let of = |id| bearers.by_application.get(&id).map_or(0, |&(count, _)| count);
        match namespace {
            Namespace::Own => of(asker),
            Namespace::Others => bearers.count - of(asker),
            Namespace::All => bearers.count,
            Namespace::Application(id) => of(*id),
            Namespace::ApplicationTag(wanted) => {
                let all = bearers.by_application.values();
                all.filter(|(_, tags)| tags.contains(wanted)).map(|(count, _)| count).sum()
            }
        }
    }

    /// The tags in a place, in order, each with how many containers bear it.
    pub(super) fn at(&self, place: &Place) -> impl Iterator<Item = (&str, u32)> + use<'_> {
        self.0.get(place).into_iter().flatten().map(|(tag, it)| (tag.as_str(), it.count))
    }
}

impl Bearers {
    fn add(&mut self, wishes: &Wishes, sign: i32) {
        self.count = self.count.wrapping_add_signed(sign);
        let own = self.by_application.entry(wishes.application);
        let (count, _) = own.or_insert_with(|| (0, Arc::clone(&wishes.application_tags)));
        *count = count.wrapping_add_signed(sign);
        if *count == 0 {
            self.by_application.remove(&wishes.application);
        }
    }
}
