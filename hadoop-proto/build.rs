//! Compiles `proto/` into message types, a table of methods and a descriptor set.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use heck::ToUpperCamelCase;
use prost::Message;
use protox::prost_reflect::{DescriptorPool, MessageDescriptor, ServiceDescriptor};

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
    (
        "ContainerManagementProtocolService",
        "CONTAINER_MANAGEMENT",
        "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB",
    ),
    (
        "ProtocolInfoService",
        "PROTOCOL_INFO",
        "org.apache.hadoop.ipc.ProtocolMetaInfoPB",
    ),
    (
        "ResourceTrackerService",
        "RESOURCE_TRACKER",
        "org.apache.hadoop.yarn.server.api.ResourceTrackerPB",
    ),
];

/// Type names for methods whose own name another service uses too.
const RENAMED: &[(&str, &str)] = &[(
    "hadoop.yarn.ContainerManagementProtocolService.signalToContainer",
    "SignalToContainerOnNode",
)];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_source_info(true).include_imports(true);
    compiler.open_files(proto_files()?)?;
    prost_build::Config::new()
        .bytes(["."])
        .compile_fds(compiler.file_descriptor_set())?;

    let descriptors = compiler.include_source_info(false).file_descriptor_set();
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    fs::write(
        out.join("methods.rs"),
        methods(&compiler.descriptor_pool())?,
    )?;
    Ok(())
}

fn proto_files() -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for package in ["proto/common", "proto/yarn"] {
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
    writeln!(code, "protocol!({constant}, {wire_name:?}, {names:?});")?;
    for method in service.methods() {
        let name = method.name();
        let marker = match RENAMED.iter().find(|(full, _)| *full == method.full_name()) {
            Some((_, marker)) => (*marker).to_owned(),
            None => name.to_upper_camel_case(),
        };
        let (request, response) = (rust_path(&method.input()), rust_path(&method.output()));
        writeln!(
            code,
            "method!({marker}, {constant}, {name:?}, {request}, {response});"
        )?;
    }
    Ok(())
}

fn rust_path(message: &MessageDescriptor) -> String {
    let module = message.package_name().trim_start_matches("hadoop.");
    format!("crate::{module}::{}", message.name().to_upper_camel_case())
}
