//! Which queue an application goes to. These are pure functions of the rules and the queue tree.

mod capacity;
mod fair;

use ryarn_conf::Principal;

pub use self::capacity::capacity_queue;
pub use self::fair::fair_queue;

/// The submitted name that asks for no queue. `root.default` does ask for one.
const UNSPECIFIED: &str = "default";

/// The queues that exist now, dynamic ones included.
pub trait QueueTree {
    /// A queue by its full path, or by its short name while that is unique.
    /// The Fair Scheduler's rules ask for full paths only.
    fn find(&self, name_or_path: &str) -> Found<'_>;
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found<'a> {
    Missing,
    /// Several queues have this short name.
    Ambiguous,
    Queue {
        path: &'a str,
        is_leaf: bool,
        is_dynamic: bool,
        creates: Creates,
    },
}

/// How a Capacity Scheduler queue creates children on demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creates {
    No,
    V1,
    V2 { max_depth: u32 },
}

/// What the rules know of an application.
#[derive(Clone, Copy, Debug)]
pub struct PlacementRequest<'a> {
    pub user: &'a Principal,
    /// As submitted; `default` if none was named.
    pub queue: &'a str,
    pub application_name: &'a str,
}

/// A user's or group's name as one part of a path.
fn path_part(name: &str) -> String {
    name.replace('.', "_dot_")
}

#[cfg(test)]
mod testing {
    use super::*;

    /// Paths, each with `:parent`, `:v1`, `:v2` or `:dynamic` unless it is a declared leaf.
    pub struct Paths(pub &'static str);

    impl QueueTree for Paths {
        fn find(&self, name: &str) -> Found<'_> {
            let queues =
                self.0.split_whitespace().map(|word| word.split_once(':').unwrap_or((word, "")));
            let found: Vec<_> = queues
                .filter(|(path, _)| *path == name || path.rsplit('.').next() == Some(name))
                .collect();
            match found[..] {
                [] => Found::Missing,
                [(path, kind)] => Found::Queue {
                    path,
                    is_leaf: kind.is_empty() || kind == "dynamic",
                    is_dynamic: kind == "dynamic",
                    creates: match kind {
                        "v1" => Creates::V1,
                        "v2" => Creates::V2 { max_depth: 2 },
                        _ => Creates::No,
                    },
                },
                _ => Found::Ambiguous,
            }
        }
    }

    /// `user` is a name and then its groups, apart by spaces.
    pub fn principal(user: &str) -> Principal {
        let words: Vec<_> = user.split(' ').collect();
        Principal::new(words[0], &words[1..])
    }
}
