//! What a constraint can say.

use std::collections::BTreeSet;
use std::fmt;

use crate::ApplicationId;

/// A condition on the node of a container, which must hold when the container is granted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constraint {
    Cardinality(Cardinality),
    Attribute(AttributeTest),
    /// The node has this label. The empty one is the default partition's.
    Partition(String),
    And(Vec<Constraint>),
    Or(Vec<Constraint>),
}

/// Bounds on how many containers with each of some tags are there already. Affinity is at least
/// one, and anti-affinity is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cardinality {
    pub scope: Scope,
    pub namespace: Namespace,
    /// Without any, it is about every tag that is there.
    pub tags: BTreeSet<String>,
    pub least: u32,
    /// `u32::MAX` is no bound.
    pub most: u32,
}

/// Where containers are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Node,
    Rack,
}

/// Whose containers are counted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Namespace {
    Own,
    Others,
    All,
    Application(ApplicationId),
    ApplicationTag(String),
}

/// Whether a node has an attribute with one of some values, or with any if none is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttributeTest {
    pub prefix: String,
    pub name: String,
    pub values: BTreeSet<String>,
    pub is_negated: bool,
}

/// Something that a host is or has.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeAttribute {
    pub prefix: String,
    pub name: String,
    pub value: String,
}

impl NodeAttribute {
    /// The prefix of those that administrators give.
    pub const CENTRAL: &str = "rm.yarn.io";
    /// The prefix of those that nodes report.
    pub const REPORTED: &str = "nm.yarn.io";
}

impl Constraint {
    /// What every node meets.
    pub const NONE: Self = Self::And(Vec::new());

    /// All of `parts` together, each once, and with no `And` directly inside another.
    pub fn all_of(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Vec::new();
        for part in parts {
            for clause in part.clauses() {
                if !all.contains(clause) {
                    all.push(clause.clone());
                }
            }
        }
        if all.len() == 1 { all.remove(0) } else { Self::And(all) }
    }

    /// The parts that must each hold.
    pub fn clauses(&self) -> &[Self] {
        match self {
            Self::And(parts) => parts,
            whole => std::slice::from_ref(whole),
        }
    }

    /// The labels that it insists on.
    pub fn partitions(&self) -> impl Iterator<Item = &str> {
        self.clauses().iter().filter_map(|clause| match clause {
            Self::Partition(label) => Some(label.as_str()),
            _ => None,
        })
    }

    /// How many expressions, tags and values it has, which is what testing it costs.
    pub fn weight(&self) -> usize {
        1 + match self {
            Self::Cardinality(bounds) => bounds.tags.len(),
            Self::Attribute(test) => test.values.len(),
            Self::Partition(_) => 0,
            Self::And(parts) | Self::Or(parts) => parts.iter().map(Self::weight).sum(),
        }
    }

    /// The bounds that must each hold.
    pub(super) fn cardinalities(&self) -> impl Iterator<Item = &Cardinality> {
        self.clauses().iter().filter_map(|clause| match clause {
            Self::Cardinality(bounds) => Some(bounds),
            _ => None,
        })
    }

    /// Whether any of its bounds, however deep, passes `test`.
    pub(super) fn has_cardinality(&self, test: &impl Fn(&Cardinality) -> bool) -> bool {
        match self {
            Self::Cardinality(bounds) => test(bounds),
            Self::And(parts) | Self::Or(parts) => parts.iter().any(|it| it.has_cardinality(test)),
            Self::Attribute(_) | Self::Partition(_) => false,
        }
    }
}

impl AttributeTest {
    pub(super) fn passes(&self, attributes: &[NodeAttribute]) -> bool {
        let found = attributes.iter().find(|it| it.name == self.name && it.prefix == self.prefix);
        let matches =
            found.is_some_and(|it| self.values.is_empty() || self.values.contains(&it.value));
        matches != self.is_negated
    }
}

/// In the syntax of DistributedShell's `-placement_spec`. An AM's texts are escaped.
impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |parts: &[Self]| Vec::from_iter(parts.iter().map(Self::to_string)).join(":");
        match self {
            Self::Cardinality(bounds) => bounds.fmt(f),
            Self::Attribute(AttributeTest { prefix, name, values, is_negated }) => {
                let values = Vec::from_iter(values.iter().map(|it| it.escape_debug().to_string()));
                let values = if values.is_empty() { "*".into() } else { values.join(",") };
                let sign = if *is_negated { "!=" } else { "=" };
                write!(f, "{}/{}{sign}{values}", prefix.escape_debug(), name.escape_debug())
            }
            Self::Partition(label) => write!(f, "yarn_node_partition/={}", label.escape_debug()),
            Self::And(parts) => write!(f, "and({})", joined(parts)),
            Self::Or(parts) => write!(f, "or({})", joined(parts)),
        }
    }
}

impl fmt::Display for Cardinality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = if self.scope == Scope::Node { "node" } else { "rack" };
        let namespace = match &self.namespace {
            Namespace::Own => String::new(),
            Namespace::Others => "not-self/".into(),
            Namespace::All => "all/".into(),
            Namespace::Application(id) => format!("app-id/{id}/"),
            Namespace::ApplicationTag(tag) => format!("app-tag/{}/", tag.escape_debug()),
        };
        let tags = self.tags.iter().map(|tag| format!("{namespace}{}", tag.escape_debug()));
        let tags = match self.tags.is_empty() {
            true => format!("{namespace}*"),
            false => Vec::from_iter(tags).join(","),
        };
        match (self.least, self.most) {
            (0, 0) => write!(f, "notin,{scope},{tags}"),
            (1, u32::MAX) => write!(f, "in,{scope},{tags}"),
            (least, most) => {
                write!(f, "cardinality,{scope},{tags},{least},{}", most.min(i32::MAX as u32))
            }
        }
    }
}
