//! Placement constraints. What no node could ever meet is refused here, where stock lets it wait.

use hadoop_proto::RemoteError;
use hadoop_proto::yarn::composite_placement_constraint_proto::CompositeType;
use hadoop_proto::yarn::placement_constraint_target_proto::TargetType;
use hadoop_proto::yarn::*;
use ryarn_cluster::{AttributeTest, Cardinality, Constraint, Namespace, NodeAttribute, Scope};

use super::errors::bad_request;
use super::ids;

/// Composites inside each other.
const MOST_DEPTH: usize = 16;
/// Expressions, tags and values together.
const MOST_WEIGHT: usize = 256;
/// The attribute that stands for a node's label.
const PARTITION: &str = "yarn_node_partition/";

pub(super) fn constraint(
    proto: Option<&PlacementConstraintProto>,
) -> Result<Constraint, RemoteError> {
    let invalid = |fault| bad_request(format!("Invalid placement constraint: {fault}"));
    let constraint = proto.map_or(Ok(Constraint::NONE), |it| nested(it, 0)).map_err(invalid)?;
    if constraint.weight() > MOST_WEIGHT {
        return Err(invalid(format!("it can have {MOST_WEIGHT} expressions, tags and values")));
    }
    Ok(constraint)
}

fn nested(proto: &PlacementConstraintProto, depth: usize) -> Result<Constraint, String> {
    let composite = match (&proto.simple_constraint, &proto.composite_constraint) {
        (Some(simple), _) => {
            let targets = simple.target_expressions.iter().map(|it| target(simple, it));
            return Ok(Constraint::all_of(targets.collect::<Result<Vec<_>, _>>()?));
        }
        (None, Some(composite)) => composite,
        (None, None) => return Ok(Constraint::NONE),
    };
    if depth == MOST_DEPTH {
        return Err(format!("AND and OR can nest {MOST_DEPTH} deep"));
    }
    let parts = composite.child_constraints.iter().map(|part| nested(part, depth + 1));
    let parts = parts.collect::<Result<Vec<_>, _>>()?;
    match CompositeType::try_from(composite.composite_type) {
        Ok(CompositeType::And) => Ok(Constraint::all_of(parts)),
        Ok(CompositeType::Or) if parts.is_empty() => Err("an OR needs a part".into()),
        Ok(CompositeType::Or) => Ok(Constraint::Or(parts)),
        _ => Err("only AND and OR can join constraints; DELAYED_OR is not supported".into()),
    }
}

fn target(
    simple: &SimplePlacementConstraintProto,
    target: &PlacementConstraintTargetProto,
) -> Result<Constraint, String> {
    let (key, mut values) = (target.target_key(), target.target_values.clone());
    match TargetType::try_from(target.target_type) {
        Ok(TargetType::AllocationTag) => {
            cardinality(simple, namespace(key)?, values).map(Constraint::Cardinality)
        }
        // As on stock, whatever the bounds are: YARN services name it inside a NOTIN.
        Ok(TargetType::NodeAttribute) if key == PARTITION => {
            values.dedup();
            match (values.pop(), values.is_empty()) {
                (label, true) => Ok(Constraint::Partition(label.unwrap_or_default())),
                _ => Err("a target can name only one partition".into()),
            }
        }
        Ok(TargetType::NodeAttribute) => {
            let (prefix, name) = key.split_once('/').unwrap_or((NodeAttribute::CENTRAL, key));
            let is_negated = match simple.attribute_op_code() {
                NodeAttributeOpCodeProto::Eq => false,
                NodeAttributeOpCodeProto::Ne => true,
                NodeAttributeOpCodeProto::NoOp => simple.max_cardinality() == 0,
            };
            let (prefix, name, values) = (prefix.into(), name.into(), values.into_iter().collect());
            Ok(Constraint::Attribute(AttributeTest { prefix, name, values, is_negated }))
        }
        _ => Err("a target must be an allocation tag or a node attribute".into()),
    }
}

fn cardinality(
    simple: &SimplePlacementConstraintProto,
    namespace: Namespace,
    tags: Vec<String>,
) -> Result<Cardinality, String> {
    let scope = match simple.scope.to_ascii_lowercase().as_str() {
        "node" => Scope::Node,
        "rack" => Scope::Rack,
        _ => return Err(format!("the scope {:?} is neither node nor rack", simple.scope)),
    };
    let (least, most) = (simple.min_cardinality().max(0), simple.max_cardinality());
    if least > most {
        return Err(format!("no number of containers is between {least} and {most}"));
    }
    let most = if most == i32::MAX { u32::MAX } else { most as u32 };
    Ok(Cardinality {
        scope,
        namespace,
        tags: tags.into_iter().collect(),
        least: least as u32,
        most,
    })
}

fn namespace(text: &str) -> Result<Namespace, String> {
    let parts: Vec<_> = text.split('/').filter(|part| !part.is_empty()).collect();
    let namespace = match parts[..] {
        [] | ["self"] | ["self", _] => Some(Namespace::Own),
        ["not-self"] | ["not-self", _] => Some(Namespace::Others),
        ["all"] | ["all", _] => Some(Namespace::All),
        ["app-id", id] => ids::parse_application(id).map(Namespace::Application),
        ["app-tag", tag] => Some(Namespace::ApplicationTag(tag.into())),
        _ => None,
    };
    namespace.ok_or_else(|| {
        format!("the namespace {text:?} is not self, not-self, all, app-id/ID or app-tag/TAG")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn simple(kind: TargetType, key: &str, values: Vec<String>) -> PlacementConstraintProto {
        let target = PlacementConstraintTargetProto {
            target_type: kind.into(),
            target_key: Some(key.into()),
            target_values: values,
        };
        let simple = SimplePlacementConstraintProto {
            scope: "node".into(),
            target_expressions: vec![target],
            ..Default::default()
        };
        PlacementConstraintProto { simple_constraint: Some(simple), composite_constraint: None }
    }

    fn apart_from(tags: usize) -> PlacementConstraintProto {
        simple(TargetType::AllocationTag, "", (0..tags).map(|tag| tag.to_string()).collect())
    }

    fn nested_in_ors(depth: usize) -> PlacementConstraintProto {
        (0..depth).fold(apart_from(1), |inner, _| PlacementConstraintProto {
            simple_constraint: None,
            composite_constraint: Some(CompositePlacementConstraintProto {
                composite_type: CompositeType::Or.into(),
                child_constraints: vec![inner],
                timed_child_constraints: Vec::new(),
            }),
        })
    }

    #[test]
    fn a_constraint_is_taken_up_to_the_limits_and_refused_beyond_them() {
        for (within, beyond, words) in [
            (nested_in_ors(16), nested_in_ors(17), "16 deep"),
            (apart_from(255), apart_from(256), "256 expressions"),
            (apart_from(0), simple(TargetType::Self_, "", Vec::new()), "a target must be"),
        ] {
            constraint(Some(&within)).unwrap();
            let error = constraint(Some(&beyond)).unwrap_err();
            assert!(error.message.contains(words), "{error}");
        }
    }

    #[test]
    fn inside_a_notin_an_attribute_is_negated_and_a_partition_is_not() {
        let read = |key| {
            let proto = simple(TargetType::NodeAttribute, key, vec!["x".into()]);
            constraint(Some(&proto)).unwrap().to_string()
        };
        assert_eq!(read("nm.yarn.io/os"), "nm.yarn.io/os!=x");
        assert_eq!(read(PARTITION), "yarn_node_partition/=x");
    }
}
