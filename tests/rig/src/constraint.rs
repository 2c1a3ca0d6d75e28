//! Placement constraints from text, in about the syntax of DistributedShell's `-placement_spec`.

use hadoop_proto::yarn::composite_placement_constraint_proto::CompositeType;
use hadoop_proto::yarn::placement_constraint_target_proto::TargetType;
use hadoop_proto::yarn::*;

/// Reads `in,SCOPE,TAGS`, `notin,SCOPE,TAGS`, `cardinality,SCOPE,TAGS,MIN,MAX`, `NAME=VALUES`,
/// `NAME!=VALUES`, `partition=LABELS`, `and(A:B)` or `or(A:B)`. Lists have commas, and the first
/// tag can have a namespace, as in `all/zk`.
pub fn constraint(text: &str) -> Result<PlacementConstraintProto, String> {
    let (mut simple_constraint, mut composite_constraint) = (None, None);
    match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        Some((kind, parts)) => composite_constraint = Some(composite(kind, parts)?),
        None => simple_constraint = Some(simple(text)?),
    }
    Ok(PlacementConstraintProto { simple_constraint, composite_constraint })
}

fn composite(kind: &str, parts: &str) -> Result<CompositePlacementConstraintProto, String> {
    let kind = CompositeType::from_str_name(&kind.to_uppercase())
        .ok_or_else(|| format!("{kind:?} cannot join constraints"))?;
    let mut depth = 0;
    let parts = parts.split(|sign| {
        depth += i32::from(sign == '(') - i32::from(sign == ')');
        sign == ':' && depth == 0
    });
    Ok(CompositePlacementConstraintProto {
        composite_type: kind.into(),
        child_constraints: parts.map(constraint).collect::<Result<_, _>>()?,
        timed_child_constraints: Vec::new(),
    })
}

fn simple(text: &str) -> Result<SimplePlacementConstraintProto, String> {
    if let Some((name, values)) = text.split_once('=') {
        return Ok(attribute(name, values));
    }
    let number = |text: &str| text.parse().map_err(|_| format!("{text:?} is not a number"));
    let words: Vec<_> = text.split(',').collect();
    let (scope, tags, least, most) = match words[..] {
        ["in", scope, ref tags @ ..] => (scope, tags, 1, i32::MAX),
        ["notin", scope, ref tags @ ..] => (scope, tags, 0, 0),
        ["cardinality", scope, ref tags @ .., least, most] => {
            (scope, tags, number(least)?, number(most)?)
        }
        _ => return Err(format!("{text:?} is not a constraint")),
    };
    let tags = tags.join(",");
    let (namespace, tags) = tags.rsplit_once('/').unwrap_or(("self", &tags));
    Ok(SimplePlacementConstraintProto {
        scope: scope.to_owned(),
        target_expressions: vec![target(TargetType::AllocationTag, namespace, tags)],
        min_cardinality: Some(least),
        max_cardinality: Some(most),
        attribute_op_code: None,
    })
}

fn attribute(name: &str, values: &str) -> SimplePlacementConstraintProto {
    let (key, operator) = match name.strip_suffix('!') {
        Some(name) => (name, NodeAttributeOpCodeProto::Ne),
        None if name == "partition" => ("yarn_node_partition/", NodeAttributeOpCodeProto::Eq),
        None => (name, NodeAttributeOpCodeProto::Eq),
    };
    SimplePlacementConstraintProto {
        scope: "node".to_owned(),
        target_expressions: vec![target(TargetType::NodeAttribute, key, values)],
        min_cardinality: Some(-1),
        max_cardinality: Some(-1),
        attribute_op_code: Some(operator.into()),
    }
}

fn target(kind: TargetType, key: &str, values: &str) -> PlacementConstraintTargetProto {
    PlacementConstraintTargetProto {
        target_type: kind.into(),
        target_key: Some(key.to_owned()),
        target_values: values.split_terminator(',').map(str::to_owned).collect(),
    }
}
