//! Queues that are created on demand. They are read by the same code as declared ones, from
//! keys that are kept for the purpose.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use super::scope::{Scope, queue_key};
use super::tree::inheritance;
use super::{Context, PREFIX, queues, sums};
use crate::read::queue_limits::{InheritedBytes, MAX_DEPTH, name_fault};
use crate::read::reader::{MAX_INT, Reader};
use crate::text::quote;
use crate::{AutoCreate, Capacity, Configuration, QueueSettings, QueueState, Resource};

const V1: &str = "auto-create-child-queue";
const V1_TEMPLATE: &str = "leaf-queue-template";
const V2: &str = "auto-queue-creation-v2";
pub(super) const MAX_DEPTH_SETTING: &str = "auto-queue-creation-v2.maximum-queue-depth";
const DEFAULT_MAX_QUEUES: u32 = 1000;
/// Stands for any name while templates are checked.
const SAMPLE: &str = "(new)";

/// The keys from which dynamic queues get their settings. Clones share them.
#[derive(Clone, Default, PartialEq)]
pub struct Templates(Arc<Kept>);

#[derive(Default, PartialEq)]
struct Kept {
    /// With `${}` expanded.
    configuration: Configuration,
    context: Context,
    /// The v2 parents that can create nothing, as their declared children have no weights.
    unweighted_parents: BTreeSet<String>,
}

impl fmt::Debug for Templates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Templates").finish_non_exhaustive()
    }
}

impl Templates {
    /// The keys that start with `below` under the queue `path`, without that start, and their
    /// values. A key under `path` with its last names as `*` counts where there is no closer one.
    pub fn properties(&self, path: &str, below: &str) -> BTreeMap<&str, &str> {
        let mut names: Vec<_> = path.split('.').collect();
        let mut found = BTreeMap::new();
        for last in (0..names.len()).rev() {
            let start = queue_key(&names.join("."), below);
            for (key, property) in self.0.configuration.properties() {
                if let Some(rest) = key.strip_prefix(&start) {
                    found.entry(rest).or_insert(property.value.as_str());
                }
            }
            names[last] = "*";
        }
        found
    }

    pub(crate) fn queue(
        &self,
        parent: &QueueSettings,
        name: &str,
        is_leaf: bool,
    ) -> Result<QueueSettings, String> {
        let refusal = match parent.auto_create {
            AutoCreate::No => Some("it does not create queues".to_owned()),
            AutoCreate::V1 { .. } if !is_leaf => Some("it creates leaves only".to_owned()),
            _ if self.0.unweighted_parents.contains(&parent.path) => {
                Some("its other children have no weights".to_owned())
            }
            _ => name_fault(&parent.path, name),
        };
        let refuse =
            |reason| format!("{} cannot create the queue {}: {reason}", parent.path, quote(name));
        if let Some(reason) = refusal {
            return Err(refuse(reason));
        }
        let mut reader = Reader::new(&self.0.configuration);
        let queue = read_child(&mut reader, &self.0.context, parent, name, is_leaf);
        match reader.finish().0.first() {
            Some(error) => {
                Err(refuse(format!("{}: {}", error.key.as_deref().unwrap_or(""), error.message)))
            }
            None => Ok(queue),
        }
    }
}

/// Whether a declared queue creates others. A v1 template is filled in by [`read_v1_template`].
pub(super) fn switches(
    reader: &mut Reader<'_>,
    context: &Context,
    scope: &Scope<'_>,
) -> AutoCreate {
    if reader.flag(&scope.key("auto-create-child-queue.enabled")) == Some(true) {
        let key = |setting| scope.key(&format!("{V1}.{setting}"));
        return AutoCreate::V1 {
            max_queues: reader
                .integer(&key("max-queues"), 0..=MAX_INT)
                .unwrap_or(DEFAULT_MAX_QUEUES),
            fail_on_exceeding: reader
                .flag(&key("fail-on-exceeding-parent-capacity"))
                .unwrap_or(false),
            template: Box::default(),
        };
    }
    if reader.flag(&scope.key("auto-queue-creation-v2.enabled")) != Some(true) {
        return AutoCreate::No;
    }
    let max_depth = max_depth(reader, context, scope.path);
    v2(reader, scope, max_depth)
}

/// `maximum` is the absolute one that binds the children of `parent`, if any does.
pub(super) fn read_v1_template(
    reader: &mut Reader<'_>,
    context: &Context,
    parent: &mut QueueSettings,
    maximum: Option<Resource>,
) {
    if !matches!(parent.auto_create, AutoCreate::V1 { .. }) {
        return;
    }
    let path = format!("{}.{V1_TEMPLATE}", parent.path);
    let scope = Scope {
        configuration: reader.configuration,
        path: &path,
        sources: std::slice::from_ref(&path),
    };
    let mut leaf = context.new_queue(&path, Capacity::Percent(0.0));
    queues::read(reader, context, &scope, &mut leaf, &as_running(parent), true);
    sums::check_own(reader, context, &scope, &leaf, parent, maximum);
    let is_absolute = |queue: &QueueSettings| matches!(queue.capacity, Capacity::Absolute(_));
    if context.is_legacy && is_absolute(&leaf) && !is_absolute(parent) {
        reader.error(&scope.key("capacity"), "an absolute template needs an absolute parent");
    }
    let is_usable = |label: &&String| {
        parent.accessible_labels.contains(*label) || parent.accessible_labels.contains("*")
    };
    if let Some(label) = leaf.labels.keys().find(|label| !is_usable(label)) {
        let message = format!("{} is not among the labels of {}", quote(label), parent.path);
        reader.error(&scope.key(&format!("accessible-node-labels.{label}.capacity")), message);
    }
    if let AutoCreate::V1 { template, .. } = &mut parent.auto_create {
        **template = leaf;
    }
}

/// Checks the v2 templates, and keeps what [`Templates::queue`] needs.
pub(super) fn templates(
    reader: &mut Reader<'_>,
    context: Context,
    root: &QueueSettings,
) -> Templates {
    let creators = root.walk().filter(|queue| queue.auto_create != AutoCreate::No);
    let creators: HashMap<_, _> = creators.map(|queue| (queue.path.as_str(), queue)).collect();
    if creators.is_empty() {
        return Templates::default();
    }
    let mut unweighted_parents = BTreeSet::new();
    for parent in
        creators.values().filter(|parent| matches!(parent.auto_create, AutoCreate::V2 { .. }))
    {
        try_out(reader, &context, parent, &[]);
        if context.is_legacy && !sums::takes_weights(parent) {
            let message = "no queue can be created here: in legacy queue mode the declared children need weights";
            reader.notice(&queue_key(&parent.path, &format!("{V2}.enabled")), message);
            unweighted_parents.insert(parent.path.clone());
        }
    }
    let mut inherited = InheritedBytes::default();
    for (parent, names) in undeclared_paths(reader, root, &creators) {
        if let Err(fault) = inherited.charge(inheritance(creators[parent]), 1) {
            reader.error(&queue_key(parent, "queues"), fault);
            break;
        }
        try_out(reader, &context, creators[parent], &names);
    }
    Templates(Arc::new(Kept {
        configuration: reader.expanded_copy(PREFIX),
        context,
        unweighted_parents,
    }))
}

/// The queues that keys are written for and that may be created later: a creating parent, and
/// up to two names below it.
fn undeclared_paths<'c>(
    reader: &Reader<'c>,
    root: &QueueSettings,
    creators: &HashMap<&str, &QueueSettings>,
) -> BTreeSet<(&'c str, Vec<&'c str>)> {
    let declared: BTreeSet<_> = root.walk().map(|queue| queue.path.as_str()).collect();
    let split = |key: &'c str| {
        let rest = key.strip_prefix(PREFIX)?;
        let ends = rest.match_indices('.').map(|(end, _)| end).take(MAX_DEPTH);
        let end = ends.take_while(|&end| declared.contains(&rest[..end])).last()?;
        let (below, _) = rest[end + 1..].rsplit_once('.')?;
        let names: Vec<_> = below
            .split('.')
            .take_while(|name| ![V1, V1_TEMPLATE, V2, "*"].contains(name))
            .take(2)
            .take_while(|name| name_fault("root", name).is_none())
            .collect();
        (creators.contains_key(&rest[..end]) && !names.is_empty()).then(|| (&rest[..end], names))
    };
    reader.unread_keys().into_iter().filter_map(split).collect()
}

/// Reads the queues that `parent` could create along `names`, and then along any names, so that
/// their keys count as read. Only a template's faults stop the start.
fn try_out(reader: &mut Reader<'_>, context: &Context, parent: &QueueSettings, names: &[&str]) {
    let levels = match parent.auto_create {
        AutoCreate::V2 { max_depth, .. } => (max_depth as usize).min(MAX_DEPTH),
        _ => 1,
    };
    let mut parent = as_running(parent);
    for (level, name) in (1..=levels).zip(names.iter().copied().chain(std::iter::repeat(SAMPLE))) {
        reader.keeping_errors_of("template.", |reader| {
            read_child(reader, context, &parent, name, true)
        });
        if level < levels {
            // A plain `template` may well suit leaves alone, as with `ordering-policy`.
            parent = reader.keeping_errors_of(".parent-template.", |reader| {
                read_child(reader, context, &parent, name, false)
            });
            parent.state = QueueState::Running;
        }
    }
}

/// A template that says RUNNING must not keep its parent from being stopped.
fn as_running(parent: &QueueSettings) -> QueueSettings {
    QueueSettings { state: QueueState::Running, ..parent.without_children() }
}

fn read_child(
    reader: &mut Reader<'_>,
    context: &Context,
    parent: &QueueSettings,
    name: &str,
    is_leaf: bool,
) -> QueueSettings {
    let path = format!("{}.{name}", parent.path);
    let sources = match parent.auto_create {
        AutoCreate::V1 { .. } => vec![format!("{}.{V1_TEMPLATE}", parent.path), path.clone()],
        _ => v2_sources(reader, context, &parent.path, &path, is_leaf),
    };
    let scope = Scope { configuration: reader.configuration, path: &path, sources: &sources };
    let mut queue = context.new_queue(&path, Capacity::Weight(1.0));
    match &parent.auto_create {
        AutoCreate::V1 { template, .. } => {
            queues::read(reader, context, &scope, &mut queue, parent, true);
            queue.capacity = template.capacity;
            queue.maximum_capacity = template.maximum_capacity;
            queue.labels = template.labels.clone();
        }
        &AutoCreate::V2 { max_depth, .. } if !is_leaf => {
            queues::read(reader, context, &scope, &mut queue, parent, false);
            queue.auto_create = v2(reader, &scope, max_depth);
        }
        _ => read_v2_leaf(reader, context, &scope, &mut queue, parent),
    }
    if matches!(parent.auto_create, AutoCreate::V2 { .. }) {
        weigh_in_partitions(&mut queue, parent);
    }
    let removal_key = scope.key("auto-queue-creation-v2.queue-auto-removal.enable");
    queue.auto_removal = reader.flag(&removal_key).unwrap_or(true);
    queue
}

/// A v2 queue weighs 1 in each partition for which its parent has keys and it has none.
fn weigh_in_partitions(queue: &mut QueueSettings, parent: &QueueSettings) {
    for label in parent.labels.keys() {
        if !queue.labels.contains_key(label) {
            let mut settings = queue.label(label);
            settings.capacity = Capacity::Weight(1.0);
            queue.labels.insert(label.clone(), settings);
        }
    }
}

fn read_v2_leaf(
    reader: &mut Reader<'_>,
    context: &Context,
    scope: &Scope<'_>,
    queue: &mut QueueSettings,
    parent: &QueueSettings,
) {
    let (factor, am_share) = (-1.0, 1.0);
    (queue.user_limit_factor, queue.maximum_am_resource_percent) = (factor, am_share);
    queues::read(reader, context, scope, queue, parent, true);
    // Hadoop overwrites the queue's own keys for these two, which still hide the templates'.
    for (setting, value, fixed) in [
        ("user-limit-factor", &mut queue.user_limit_factor, factor),
        ("maximum-am-resource-percent", &mut queue.maximum_am_resource_percent, am_share),
    ] {
        let key = queue_key(scope.path, setting);
        if reader.is_set(&key) {
            reader.notice(&key, "ignored: only a template can set it for a dynamic leaf");
            *value = fixed;
        }
    }
}

/// The queue's own path, the templates for its kind, then those for both kinds. Within each,
/// fewer wildcards come first.
fn v2_sources(
    reader: &mut Reader<'_>,
    context: &Context,
    parent_path: &str,
    path: &str,
    is_leaf: bool,
) -> Vec<String> {
    let mut parts: Vec<_> = parent_path.split('.').collect();
    let mut owners = vec![parent_path.to_owned()];
    for index in (1..parts.len()).rev().take(max_depth(reader, context, parent_path) as usize) {
        parts[index] = "*";
        owners.push(parts.join("."));
    }
    let kinds = [if is_leaf { "leaf-template" } else { "parent-template" }, "template"];
    let templates = kinds
        .iter()
        .flat_map(|kind| owners.iter().map(move |owner| format!("{owner}.{V2}.{kind}")));
    std::iter::once(path.to_owned()).chain(templates).collect()
}

fn v2(reader: &mut Reader<'_>, scope: &Scope<'_>, max_depth: u32) -> AutoCreate {
    let max_queues = reader.integer(&scope.key("auto-queue-creation-v2.max-queues"), 0..=MAX_INT);
    AutoCreate::V2 { max_queues: max_queues.unwrap_or(DEFAULT_MAX_QUEUES), max_depth }
}

fn max_depth(reader: &mut Reader<'_>, context: &Context, path: &str) -> u32 {
    let own = reader.integer(&queue_key(path, MAX_DEPTH_SETTING), 0..=MAX_INT);
    own.unwrap_or(context.max_dynamic_depth)
}
