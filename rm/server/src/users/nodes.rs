//! Which principals may act as NodeManagers, who are given the keys that sign every container.

use hadoop_proto::ipc::server::Caller;
use hadoop_proto::kerberos::{self, Parts};
use hadoop_proto::{Exception, RemoteError};

/// Refuses a caller who is not `expected`. With `checks_host`, `_HOST` is the name of the caller's
/// address. Without, it is any host: stock then checks nothing, so sites may lack reverse DNS.
pub async fn check(caller: &Caller, expected: &str, checks_host: bool) -> Result<(), RemoteError> {
    let own = caller.full_user();
    let (is_node, expected) = if checks_host {
        let expected = kerberos::with_peer(expected, caller.peer.ip()).await;
        let expected = expected.map_err(|error| Exception::Retriable.with(error.to_string()))?;
        (own == expected, expected)
    } else {
        let [own, wanted] = [own, expected].map(Parts::of);
        let shape = |parts: Parts<'_>| (parts.name.to_owned(), parts.host.is_some());
        (shape(own) == shape(wanted) && own.realm == wanted.realm, expected.to_owned())
    };
    if is_node && caller.real_user.is_none() {
        return Ok(());
    }
    Err(Exception::Authorization.with(format!(
        "user {own:?} is not authorized for this protocol, which is only for {expected} \
         (yarn.nodemanager.principal)"
    )))
}
