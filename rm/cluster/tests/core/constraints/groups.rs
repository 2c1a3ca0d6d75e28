//! Requests whose containers all want to be on one node, or in one rack.

use super::*;

#[test]
fn a_group_starts_on_a_node_that_has_room_for_it_all() {
    for pairs in everywhere() {
        let (w, am) = &mut cluster(&pairs, &[("/r1", 2), ("/r1", 8), ("/r1", 4), ("/r1", 2)]);
        // As DistributedShell does, one request for each container.
        let each = (0..5).map(|id| request(id, 1, "a", near(Scope::Node, "a")));
        let grants = obtain(w, am, requesting(Vec::from_iter(each)));
        assert_eq!(places(&grants), "n2 n2 n2 n2 n2", "{pairs:?}");
        assert_eq!(place(w, am, request(9, 4, "b", near(Scope::Node, "b"))), "n3 n3 n3 n3");
    }
}

#[test]
fn a_group_of_one_container_a_node_starts_in_a_rack_with_enough_nodes() {
    for pairs in everywhere() {
        let nodes = [("/r1", 8), ("/r1", 8), ("/r2", 2), ("/r2", 2), ("/r2", 2), ("/r3", 8)];
        let (w, am) = &mut cluster(&pairs, &nodes);
        let spread = Constraint::all_of([near(Scope::Rack, "a"), apart(Scope::Node, "a")]);
        assert_eq!(place(w, am, request(1, 3, "a", spread)), "n3 n4 n5", "{pairs:?}");
    }
}

#[test]
fn a_group_waits_for_the_only_node_that_could_hold_it() {
    let (w, am) = &mut cluster(&[SCHEDULER], &[("/r1", 2), ("/r1", 4)]);
    set_java(w, "n2", "8");
    let others = obtain(w, am, requesting([request(1, 4, "x", java("8", false))]));
    assert_eq!(place(w, am, request(2, 3, "a", near(Scope::Node, "a"))), "");
    assert_says(w, am, "waits for a place that can hold them all");
    let releases = others.iter().map(|grant| grant.id).collect();
    assert_eq!(places(&obtain(w, am, Allocate { releases, ..Default::default() })), "n2 n2 n2");
}

#[test]
fn a_group_that_fits_nowhere_takes_what_one_node_has() {
    let (w, am) = &mut cluster(&[SCHEDULER], &[("/r1", 2), ("/r1", 2)]);
    let placed = place(w, am, request(1, i32::MAX, "a", near(Scope::Node, "a")));
    assert!(["n1 n1", "n2 n2"].contains(&&*placed), "{placed}");
}

#[test]
fn a_lower_bound_above_one_is_reached_in_one_place() {
    let (w, am) = &mut cluster(&[SCHEDULER], &[("/r1", 8), ("/r1", 8)]);
    let placed = place(w, am, request(1, 6, "a", between(Scope::Node, Namespace::Own, "a", 2, 3)));
    assert!(["n1 n1 n1 n1", "n2 n2 n2 n2"].contains(&&*placed), "{placed}");
}

#[test]
fn a_request_cannot_start_what_its_own_containers_do_not_count_for() {
    let (w, am) = &mut cluster(&[SCHEDULER], &[("/r1", 8)]);
    assert_eq!(place(w, am, request(1, 1, "a", near(Scope::Node, "b"))), "");
    let others = between(Scope::Node, Namespace::Others, "a", 1, u32::MAX);
    assert_eq!(place(w, am, request(2, 1, "a", others)), "");
}
