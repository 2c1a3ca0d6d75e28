//! The keys of the gRPC port.

use super::addresses::parse_address;
use super::reader::Reader;
use super::{ha, tls};
use crate::exposure::is_loopback;
use crate::{Address, GrpcSettings, RpcProtection, Settings};

const TLS: &str = "ryarn.grpc.tls";
const PORT: u16 = 8034;

pub(super) fn read(reader: &mut Reader<'_>, settings: &Settings) -> Option<GrpcSettings> {
    let address_at = |reader: &mut Reader<'_>, key: &str| {
        reader
            .parse(key, |text| (!text.is_empty()).then(|| parse_address(text, PORT)).transpose())?
    };
    let mut chosen = address_at(reader, GrpcSettings::ADDRESS);
    // Every member's is judged, as they share the file.
    for (id, _) in ha::members(reader).into_iter().flatten() {
        let its_own = address_at(reader, &format!("{}.{id}", GrpcSettings::ADDRESS));
        if settings.ha.as_ref().is_some_and(|ha| ha.id == id) {
            chosen = its_own.or(chosen);
        }
    }
    let bind = chosen?;
    let security = &settings.security;
    let is_guarded = security.kerberos.is_some()
        || !security.protection.contains(&RpcProtection::Authentication);
    let wants_tls = reader.flag(TLS).unwrap_or(is_guarded);
    if is_guarded && !wants_tls && !is_loopback(&bind) {
        let message = format!(
            "without TLS, calls to {bind} would show their tokens, which this cluster's RPC never \
             does; only a loopback address may go without"
        );
        reader.error(TLS, message);
    }
    let needed_by = if reader.is_set(TLS) { TLS } else { GrpcSettings::ADDRESS };
    let tls = wants_tls.then(|| tls::server(reader, needed_by)).flatten();
    Some(GrpcSettings { address: Address { advertised: bind.clone(), bind }, tls })
}
