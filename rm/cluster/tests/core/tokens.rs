//! Delegation tokens, the wait for an application's own, and the keys of client-to-AM tokens.

use std::sync::Arc;

use crate::harness::*;

const SHORT: Pairs = &[
    ("yarn.resourcemanager.delegation.key.update-interval", "30000"),
    ("yarn.resourcemanager.delegation.token.renew-interval", "10000"),
    ("yarn.resourcemanager.delegation.token.max-lifetime", "25000"),
    ("ryarn.delegation-tokens.max", "3"),
    ("ryarn.delegation-tokens.max-per-owner", "2"),
];
const SECURE: Pairs = &[
    ("hadoop.security.authentication", "kerberos"),
    ("yarn.resourcemanager.principal", "rm/localhost@R"),
    ("yarn.resourcemanager.keytab", "/dev/null"),
    ("yarn.acl.enable", "true"),
    ("yarn.admin.acl", "admin"),
    ("root.acl_administer_queue", "admin"),
];

fn request(w: &World, owner: &str) -> GetDelegationToken {
    GetDelegationToken {
        owner: format!("{owner}@R").into(),
        renewer: "oozie".into(),
        real_user: String::new(),
        spare_key: Secret(w.now_ms.to_be_bytes()),
    }
}

fn get(w: &mut World, owner: &str) -> Result<Arc<DelegationToken>, CallError> {
    Ok(w.call_as(user(owner), request(w, owner))?.0.token)
}

fn find(w: &mut World, token: &Arc<DelegationToken>) -> Result<MasterKey, CallError> {
    w.call_as(Caller::ResourceManager, FindDelegationKey { token: Arc::clone(token) })
}

fn renew(w: &mut World, by: &str, token: &Arc<DelegationToken>) -> Result<u64, CallError> {
    w.call_as(user(by), RenewDelegationToken { token: Arc::clone(token) })
}

fn cancel(w: &mut World, by: &str, token: &Arc<DelegationToken>) -> Result<(), CallError> {
    let request = CancelDelegationToken { token: Arc::clone(token), full_name: format!("{by}@R") };
    w.call_as(user(by), request)
}

fn stored(w: &World) -> usize {
    w.stored().iter().filter(|record| matches!(record, Record::Delegation(_))).count()
}

fn work(w: &mut World) -> Vec<(&'static str, ApplicationId)> {
    let name = |work| match work {
        RenewalWork::Begin(TokenHolder { id, is_new: true, .. }) => ("new", id),
        RenewalWork::Begin(TokenHolder { id, .. }) => ("recovered", id),
        RenewalWork::End(id) => ("end", id),
    };
    w.renewals.drain(..).map(name).collect()
}

#[test]
fn a_token_lasts_while_it_is_renewed_up_to_its_lifetime_and_leaves_nothing_behind() {
    let mut w = World::new(SHORT);
    let [kept, left] = ["ann", "bob"].map(|owner| get(&mut w, owner).unwrap());
    w.pass(9000);
    assert_eq!(renew(&mut w, "oozie", &kept), Ok(START_MS + 19_000));
    w.pass(1001);
    assert!(matches!(find(&mut w, &left), Err(CallError::InvalidToken(_))));
    assert!(matches!(renew(&mut w, "oozie", &left), Err(CallError::InvalidToken(_))));
    w.pass(8000);
    assert_eq!(renew(&mut w, "oozie", &kept), Ok(START_MS + 25_000));
    w.pass(6999);
    find(&mut w, &kept).unwrap();
    w.pass(1);
    find(&mut w, &kept).unwrap_err();
    w.pass(31_000);
    assert_eq!(stored(&w), 1, "only the last number stays");
}

#[test]
fn only_the_renewer_renews_and_the_owner_can_also_cancel() {
    let mut w = World::new(SHORT);
    let [first, second] = ["ann"; 2].map(|owner| get(&mut w, owner).unwrap());
    let writes = w.records.len();
    assert!(matches!(renew(&mut w, "ann", &first), Err(CallError::AccessDenied(_))));
    assert!(matches!(cancel(&mut w, "bob", &first), Err(CallError::AccessDenied(_))));
    let forged = Arc::new(DelegationToken { renewer: "bob".into(), ..(*first).clone() });
    assert!(matches!(cancel(&mut w, "bob", &forged), Err(CallError::InvalidToken(_))));
    let peek = w.call(FindDelegationKey { token: Arc::clone(&first) });
    assert_eq!((peek, w.records.len()), (Err(CallError::NotAuthorized), writes));

    for (by, token) in [("ann", first), ("oozie", second)] {
        cancel(&mut w, by, &token).unwrap();
        find(&mut w, &token).unwrap_err();
    }
}

#[test]
fn a_token_is_given_once_it_is_stored_and_outlasts_its_key_and_a_restart() {
    let mut w = World::durable(SHORT, 0);
    w.hold_store();
    let call = w.send(user("ann"), request(&w, "ann"));
    assert!(!w.is_acknowledged(call));
    w.release_store();
    assert!(w.is_acknowledged(call));

    w.pass(29_000);
    let old = get(&mut w, "ann").unwrap();
    w.pass(1000);
    let [new, cancelled] = ["bob"; 2].map(|owner| get(&mut w, owner).unwrap());
    cancel(&mut w, "bob", &cancelled).unwrap();
    let keys = [&old, &new].map(|token| find(&mut w, token).unwrap());
    assert_eq!(keys.map(|key| key.id), [1, 2]);

    w.restart(SHORT);
    assert_eq!([&old, &new].map(|token| find(&mut w, token).unwrap()), keys);
    find(&mut w, &cancelled).unwrap_err();
    let next = get(&mut w, "ann").unwrap();
    assert_eq!((next.number, next.key_id), (5, 3));
}

#[test]
fn the_number_of_tokens_is_limited_in_all_and_for_each_owner() {
    let mut w = World::new(SHORT);
    let [first, _] = ["ann"; 2].map(|owner| get(&mut w, owner).unwrap());
    assert!(get(&mut w, "ann").unwrap_err().to_string().contains("max-per-owner"));
    get(&mut w, "bob").unwrap();
    assert!(get(&mut w, "bob").unwrap_err().to_string().contains("there can be 3"));
    cancel(&mut w, "ann", &first).unwrap();
    get(&mut w, "ann").unwrap();
}

#[test]
fn an_application_waits_for_its_tokens_and_no_other_waits_with_it() {
    let mut w = World::durable(SECURE, 1);
    let [slow, good, bad, killed] = [1, 2, 3, 4].map(|number| w.submit(job(number)));
    assert_eq!(work(&mut w), [slow, good, bad, killed].map(|id| ("new", id)));
    w.kill(killed);
    for (id, result) in [(good, Ok(())), (bad, Err("no".to_owned())), (killed, Ok(()))] {
        w.handle(Event::TokensRenewed { id, result });
    }
    use ApplicationState::*;
    assert_eq!(
        [slow, good, bad, killed].map(|id| w.state(id)),
        [NewSaving, Accepted, Failed, Killed]
    );
    assert!(w.report(slow).diagnostics.contains("tokens are being renewed"));
    assert_eq!(&*w.report(bad).diagnostics, "no");
    assert_eq!(work(&mut w), [("end", killed), ("end", bad)]);

    w.restart(SECURE);
    assert_eq!(work(&mut w), [("recovered", good), ("recovered", slow)]);
    assert_eq!(w.state(slow), Accepted);
}

#[test]
fn a_client_key_is_shown_to_those_who_may_view_from_its_storing_to_the_attempts_end() {
    let mut w = World::durable(SECURE, 1);
    let id = w.submit(job(1));
    w.hold_store();
    w.handle(Event::TokensRenewed { id, result: Ok(()) });
    assert_eq!(w.report(id).client_key, None);
    w.release_store();
    let mut am = w.launch();
    assert_eq!(w.register_am(&am).unwrap().client_key, ClientKey::Derived);
    assert_eq!(w.report(id).client_key, Some(ClientKey::Derived));
    assert_eq!(w.call_as(user("other"), GetApplication { id }).unwrap().client_key, None);

    let key = ClientKey::Recovered(Secret([7; 8]));
    let as_read = |recovery: &mut Recovery| {
        for record in &mut recovery.records {
            if let Record::Attempt(attempt) = record {
                attempt.client_key = key;
            }
        }
    };
    w.try_restart(SECURE, as_read).unwrap();
    assert_eq!((w.rejoin(&mut am).client_key, w.report(id).client_key), (key, Some(key)));
    w.kill(id);
    assert_eq!(w.report(id).client_key, None);
}
