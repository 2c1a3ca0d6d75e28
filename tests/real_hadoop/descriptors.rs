//! Our messages, services and exception classes against those in Hadoop's jars.

use std::collections::{BTreeMap, BTreeSet};

use hadoop_proto::{DESCRIPTORS, Exception, Message};
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorSet,
    ServiceDescriptorProto,
};
use ryarn_rig::{Hadoop, REFERENCE_VERSION, STEP_DEADLINE, Sandbox, quick_jvm_flags};

/// Each message, enum and service by its full name, with a line for each of its members.
type Catalogue = BTreeMap<String, BTreeSet<String>>;

#[test]
fn every_message_enum_and_service_matches_the_jars() {
    let theirs = catalogue(&hadoops_descriptors());
    let ours = catalogue(DESCRIPTORS);

    assert!(ours.contains_key("service hadoop.yarn.ApplicationMasterProtocolService"));
    assert_eq!(ours["service hadoop.hdfs.ClientNamenodeProtocol"].len(), 3);
    let differences = differences(&ours, &theirs);
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

#[test]
fn the_comparison_notices_a_missing_and_a_changed_field() {
    let mut files = FileDescriptorSet::decode(DESCRIPTORS).unwrap();
    let mut messages = files.file.iter_mut().flat_map(|file| &mut file.message_type);
    let node_id = messages.find(|message| message.name() == "NodeIdProto").unwrap();
    node_id.field.pop();
    node_id.field[0].default_value = Some("localhost".to_owned());

    let found = differences(&catalogue(&files.encode_to_vec()), &catalogue(DESCRIPTORS));
    assert_eq!(found.len(), 3, "{found:#?}");
}

#[test]
fn every_exception_class_loads_from_the_jars() {
    let names: Vec<&str> = Exception::ALL.iter().map(|class| class.class_name()).collect();
    let printed = run_java(&Sandbox::new("exceptions"), "ryarn.LoadExceptions", &names);
    let expected: Vec<String> = names.iter().map(|name| format!("{name} ok")).collect();
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected);
}

/// An encoded `FileDescriptorSet` of all that is in Hadoop's jars.
pub fn hadoops_descriptors() -> Vec<u8> {
    let sandbox = Sandbox::new("descriptors");
    let dump = sandbox.path("descriptors.bin");
    run_java(&sandbox, "ryarn.DumpDescriptors", &[dump.to_str().unwrap()]);
    std::fs::read(dump).unwrap()
}

fn run_java(sandbox: &Sandbox, class: &str, args: &[&str]) -> String {
    let mut java = Hadoop::fetch(REFERENCE_VERSION).java(
        &sandbox.dir("conf"),
        &quick_jvm_flags(sandbox),
        class,
    );
    sandbox.spawn(class, java.args(args)).succeed(STEP_DEADLINE).stdout
}

/// Hadoop may declare more than we do, but what we declare must be whole.
fn differences(ours: &Catalogue, theirs: &Catalogue) -> Vec<String> {
    let mut found = Vec::new();
    for (name, our_members) in ours {
        let Some(their_members) = theirs.get(name) else {
            found.push(format!("{name}: not in the jars"));
            continue;
        };
        found.extend(
            our_members
                .difference(their_members)
                .map(|line| format!("{name}: only we have {line}")),
        );
        found.extend(
            their_members
                .difference(our_members)
                .map(|line| format!("{name}: only Hadoop has {line}")),
        );
    }
    found
}

fn catalogue(encoded: &[u8]) -> Catalogue {
    let mut catalogue = Catalogue::new();
    for file in FileDescriptorSet::decode(encoded).unwrap().file {
        // The syntax decides on packing and on whether zeros are written.
        let syntax = if file.syntax().is_empty() { "proto2" } else { file.syntax() };
        for message in &file.message_type {
            add_message(&mut catalogue, file.package(), syntax, message);
        }
        for enumeration in &file.enum_type {
            add_enum(&mut catalogue, file.package(), enumeration);
        }
        for service in &file.service {
            add_service(&mut catalogue, file.package(), service);
        }
    }
    // Hadoop has two values called NORMAL in one package, which only separate builds allow.
    let rename = |line: &String| line.replace("NORMAL_DECOMMISSION", "NORMAL");
    for members in catalogue.values_mut() {
        *members = members.iter().map(rename).collect();
    }
    catalogue
}

fn add_message(catalogue: &mut Catalogue, scope: &str, syntax: &str, message: &DescriptorProto) {
    let name = format!("{scope}.{}", message.name());
    let fields = message.field.iter().map(describe_field);
    catalogue.insert(format!("message {name}"), fields.chain([syntax.to_owned()]).collect());
    for nested in &message.nested_type {
        add_message(catalogue, &name, syntax, nested);
    }
    for nested in &message.enum_type {
        add_enum(catalogue, &name, nested);
    }
}

fn describe_field(field: &FieldDescriptorProto) -> String {
    let packed = field.options.as_ref().is_some_and(|options| options.packed());
    format!(
        "{:?} {:?}{} {} = {}, default {:?}, packed {packed}, oneof {:?}",
        field.label(),
        field.r#type(),
        field.type_name(),
        field.name(),
        field.number(),
        field.default_value,
        field.oneof_index,
    )
}

fn add_enum(catalogue: &mut Catalogue, scope: &str, enumeration: &EnumDescriptorProto) {
    let values =
        enumeration.value.iter().map(|value| format!("{} = {}", value.name(), value.number()));
    // The value that is declared first is what an absent field reads as.
    let default = format!("{} first", enumeration.value[0].name());
    catalogue
        .insert(format!("enum {scope}.{}", enumeration.name()), values.chain([default]).collect());
}

fn add_service(catalogue: &mut Catalogue, scope: &str, service: &ServiceDescriptorProto) {
    // Only a federation's router serves these.
    let is_for_routers = |name: &str| name.contains("Federation") || name.contains("SubCluster");
    let methods = service.method.iter();
    let methods = methods.filter(|method| !is_for_routers(method.name()));
    // Of a NameNode's methods, a ResourceManager calls only these.
    let methods = methods
        .filter(|method| scope != "hadoop.hdfs" || method.name().ends_with("DelegationToken"));
    let methods = methods.map(|method| {
        format!("{}({}) returns {}", method.name(), method.input_type(), method.output_type())
    });
    catalogue.insert(format!("service {scope}.{}", service.name()), methods.collect());
}
