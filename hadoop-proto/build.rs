//! Compiles `proto/` into message types, a table of methods and a descriptor set.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use heck::ToUpperCamelCase;
use prost::Message;
use protox::prost_reflect::{
    DescriptorPool, MessageDescriptor, MethodDescriptor, ServiceDescriptor,
};

/// For each service: the name of its constant, and the name that peers call it by.
const PROTOCOLS: &[(&str, &str, &str)] = &[
    (
        "ApplicationClientProtocolService",
        "APPLICATION_CLIENT",
        "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
    ),
    (
        "ApplicationMasterProtocolService",
        "APPLICATION_MASTER",
        "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB",
    ),
    ("ClientNamenodeProtocol", "NAME_NODE", "org.apache.hadoop.hdfs.protocol.ClientProtocol"),
    (
        "ContainerManagementProtocolService",
        "CONTAINER_MANAGEMENT",
        "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB",
    ),
    ("HAServiceProtocolService", "HA_SERVICE", "org.apache.hadoop.ha.HAServiceProtocol"),
    ("ProtocolInfoService", "PROTOCOL_INFO", "org.apache.hadoop.ipc.ProtocolMetaInfoPB"),
    (
        "ResourceManagerAdministrationProtocolService",
        "ADMINISTRATION",
        "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB",
    ),
    (
        "ResourceTrackerService",
        "RESOURCE_TRACKER",
        "org.apache.hadoop.yarn.server.api.ResourceTrackerPB",
    ),
];

/// Type names for methods whose own name another service uses too.
const RENAMED: &[(&str, &str)] = &[
    ("hadoop.yarn.ContainerManagementProtocolService.signalToContainer", "SignalToContainerOnNode"),
    ("hadoop.hdfs.ClientNamenodeProtocol.getDelegationToken", "GetHdfsToken"),
    ("hadoop.hdfs.ClientNamenodeProtocol.renewDelegationToken", "RenewHdfsToken"),
    ("hadoop.hdfs.ClientNamenodeProtocol.cancelDelegationToken", "CancelHdfsToken"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_source_info(true).include_imports(true);
    compiler.open_files(proto_files()?)?;
    prost_build::Config::new().bytes(["."]).compile_fds(compiler.file_descriptor_set())?;

    let descriptors = compiler.include_source_info(false).file_descriptor_set();
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    fs::write(out.join("methods.rs"), methods(&compiler.descriptor_pool())?)?;
    Ok(())
}

fn proto_files() -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for package in ["proto/common", "proto/hdfs", "proto/yarn"] {
        for entry in fs::read_dir(package)? {
            files.push(entry?.path());
        }
    }
    files.retain(|path| path.extension().is_some_and(|ext| ext == "proto"));
    files.sort();
    Ok(files)
}

fn methods(pool: &DescriptorPool) -> Result<String, Box<dyn Error>> {
    let mut code = String::new();
    for service in pool.services() {
        write_service(&mut code, &service)?;
    }
    Ok(code)
}

fn write_service(code: &mut String, service: &ServiceDescriptor) -> Result<(), Box<dyn Error>> {
    let (_, constant, wire_name) = PROTOCOLS
        .iter()
        .find(|(name, ..)| *name == service.name())
        .ok_or_else(|| format!("add {} to PROTOCOLS in build.rs", service.name()))?;
    let names: Vec<_> = service.methods().map(|m| m.name().to_owned()).collect();
    let prints: Vec<_> = service.methods().map(|m| fingerprint(&m)).collect();
    writeln!(code, "protocol!({constant}, {wire_name:?}, {names:?}, {prints:?});")?;
    for method in service.methods() {
        let name = method.name();
        let marker = match RENAMED.iter().find(|(full, _)| *full == method.full_name()) {
            Some((_, marker)) => (*marker).to_owned(),
            None => name.to_upper_camel_case(),
        };
        let (request, response) = (rust_path(&method.input()), rust_path(&method.output()));
        writeln!(code, "method!({marker}, {constant}, {name:?}, {request}, {response});")?;
    }
    Ok(())
}

fn rust_path(message: &MessageDescriptor) -> String {
    let module = message.package_name().trim_start_matches("hadoop.");
    format!("crate::{module}::{}", message.name().to_upper_camel_case())
}

/// The hash by which Java's `isMethodSupported` knows a method: of its name and Java types.
fn fingerprint(method: &MethodDescriptor) -> u32 {
    let hash =
        |text: &str| text.bytes().fold(0u32, |h, b| h.wrapping_mul(31).wrapping_add(b.into()));
    let outer_class = match (method.parent_service().name(), method.input().package_name()) {
        ("HAServiceProtocolService", _) => "ha.proto.HAServiceProtocolProtos",
        ("ProtocolInfoService", _) => "ipc.protobuf.ProtocolInfoProtos",
        ("ResourceTrackerService", _) => "yarn.proto.YarnServerCommonServiceProtos",
        ("ResourceManagerAdministrationProtocolService", _) => {
            "yarn.proto.YarnServerResourceManagerServiceProtos"
        }
        (_, "hadoop.common") => "security.proto.SecurityProtos",
        _ => "yarn.proto.YarnServiceProtos",
    };
    let class =
        |m: MessageDescriptor| hash(&format!("org.apache.hadoop.{outer_class}${}", m.name()));
    let start = hash(method.name()).wrapping_add(class(method.output()).wrapping_mul(31));
    let controller = hash("org.apache.hadoop.thirdparty.protobuf.RpcController");
    [controller, class(method.input())]
        .iter()
        .fold(start, |h, parameter| h.wrapping_mul(31) ^ parameter)
}
