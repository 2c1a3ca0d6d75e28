//! One queue's settings, declared or dynamic, and what it inherits.

use super::amounts::parse_allocation;
use super::leaves::{self, MAX_FACTOR, weight_setting};
use super::scope::Scope;
use super::{Context, access, labels, parallel_limit, shares};
use crate::read::reader::{MAX_INT, Reader};
use crate::{
    MAX_AMOUNT, MEMORY, QueueOrdering, QueueSettings, QueueState, Resource, ResourceTypes, VCORES,
};

/// Lays the keys of `scope` over `queue`. Returns whether its capacities were free of errors.
pub(super) fn read(
    reader: &mut Reader<'_>,
    context: &Context,
    scope: &Scope<'_>,
    queue: &mut QueueSettings,
    parent: &QueueSettings,
    is_leaf: bool,
) -> bool {
    read_state(reader, scope, queue, parent);
    queue.maximum_allocation = maximum_allocation(reader, &context.types, scope, parent);
    queue.priority = reader.integer(&scope.key("priority"), -MAX_INT..=MAX_INT).unwrap_or(0);
    queue.max_parallel_apps =
        parallel_limit(reader, &scope.key("max-parallel-apps")).unwrap_or(queue.max_parallel_apps);
    queue.user_weights = parent.user_weights.clone();
    for user in scope.names(&context.weighted_users) {
        let weight = reader.float(&scope.key(&weight_setting(user)), 0.0..=MAX_FACTOR);
        queue.user_weights.extend(weight.map(|weight| (user.to_owned(), weight)));
    }
    labels::read(reader, scope, queue, parent);
    access::read_acls(reader, context, scope, queue);
    read_lifetimes(reader, scope, queue, parent);
    queue.preemption_disabled =
        reader.flag(&scope.key("disable_preemption")).unwrap_or(parent.preemption_disabled);
    queue.intra_queue_preemption_disabled = reader
        .flag(&scope.key("intra-queue-preemption.disable_preemption"))
        .unwrap_or(parent.intra_queue_preemption_disabled);
    queue.queue_ordering = parent.queue_ordering;
    if is_leaf {
        leaves::read(reader, scope, queue);
        queue.priority_acls = access::priority_acls(reader, context, scope);
    } else {
        let policies = [
            ("utilization", QueueOrdering::Utilization),
            ("priority-utilization", QueueOrdering::PriorityUtilization),
        ];
        let ordering = reader.choice(&scope.key("ordering-policy"), &policies);
        queue.queue_ordering = ordering.unwrap_or(queue.queue_ordering);
    }
    let errors = reader.error_count();
    shares::read(reader, context, scope, queue);
    reader.error_count() == errors
}

fn read_state(
    reader: &mut Reader<'_>,
    scope: &Scope<'_>,
    queue: &mut QueueSettings,
    parent: &QueueSettings,
) {
    let key = scope.key("state");
    let states = [("RUNNING", QueueState::Running), ("STOPPED", QueueState::Stopped)];
    let state = reader.choice(&key, &states);
    queue.state_is_explicit = state.is_some();
    queue.state = state.unwrap_or(parent.state);
    if queue.state == QueueState::Running && parent.state == QueueState::Stopped {
        let message = format!("a queue cannot be RUNNING under {}, which is STOPPED", parent.path);
        reader.error(&key, message);
    }
}

fn read_lifetimes(
    reader: &mut Reader<'_>,
    scope: &Scope<'_>,
    queue: &mut QueueSettings,
    parent: &QueueSettings,
) {
    let default_key = scope.key("default-application-lifetime");
    // Negative is unset, and 0 is no limit.
    let mut read = |key: &str| {
        let secs: i64 = reader.integer(key, i64::MIN..=i64::MAX)?;
        (secs >= 0).then(|| Some(secs.min(MAX_AMOUNT) as u64).filter(|&secs| secs > 0))
    };
    let maximum =
        read(&scope.key("maximum-application-lifetime")).unwrap_or(parent.maximum_lifetime_secs);
    let own_default = read(&default_key);
    queue.maximum_lifetime_secs = maximum;
    queue.default_lifetime_is_explicit =
        own_default.is_some() || parent.default_lifetime_is_explicit;
    // In Hadoop a queue without a maximum does not inherit a default either.
    let inherited = (parent.default_lifetime_secs.filter(|_| parent.default_lifetime_is_explicit))
        .zip(maximum)
        .map(|(default, maximum)| default.min(maximum));
    queue.default_lifetime_secs = own_default.unwrap_or(inherited).or(maximum);
    if let Some((default, maximum)) = queue.default_lifetime_secs.zip(maximum)
        && default > maximum
        && scope.path != "root"
    {
        let message =
            format!("{default} is above the queue's maximum-application-lifetime, {maximum}");
        reader.error(&default_key, message);
    }
}

fn maximum_allocation(
    reader: &mut Reader<'_>,
    types: &ResourceTypes,
    scope: &Scope<'_>,
    parent: &QueueSettings,
) -> Resource {
    let cluster = types.maximum();
    let whole = reader.parse(&scope.key("maximum-allocation"), |text| {
        if text.is_empty() {
            return Ok(None);
        }
        let resource = parse_allocation(text, types)?;
        if resource.memory_mb() == 0 || resource.vcores() == 0 {
            return Err(
                "would refuse every container: it needs both memory-mb and vcores".to_owned()
            );
        }
        if !resource.fits_in(cluster) {
            return Err(format!(
                "is above the cluster's maximum allocation, {}",
                types.format(cluster)
            ));
        }
        Ok(Some(resource))
    });
    whole.flatten().unwrap_or_else(|| {
        let mut resource = parent.maximum_allocation;
        for (index, setting) in
            [(MEMORY, "maximum-allocation-mb"), (VCORES, "maximum-allocation-vcores")]
        {
            let key = scope.key(setting);
            match reader.integer(&key, -1..=MAX_AMOUNT) {
                None | Some(-1) => {}
                Some(amount) if (1..=cluster[index]).contains(&amount) => resource[index] = amount,
                Some(amount) => {
                    let message = format!(
                        "{amount} is not between 1 and the cluster's maximum, {}",
                        cluster[index]
                    );
                    reader.error(&key, message);
                }
            }
        }
        resource
    })
}
