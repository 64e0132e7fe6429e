//! `report members`, `types` and `unknown`.

use crate::{Sandbox, assert_has, entry, shop};
use memops_profile::{Mode, Subject, UnknownReason};
use serde_json::{Value, json};

fn figures(member: &Value) -> Value {
    json!([member["reads"], member["writes"], member["l1_misses"]])
}

#[test]
fn an_access_counts_for_each_member_and_misses_for_the_first() {
    let view = Sandbox::with(&shop::profile()).json(&["report", "types"]);
    let order = entry(&view["types"], "name", "order");
    assert_eq!(figures(entry(&order["members"], "path", "id")), json!([0, 1000, 1000]));
    assert_eq!(figures(entry(&order["members"], "path", "price")), json!([200_000, 1000, 150_000]));
    assert_eq!(figures(order), json!([200_057, 1003, 151_005]));
    let coverage = &view["coverage"];
    assert_eq!(json!([coverage["accesses"], coverage["member"], coverage["scalar"]]), json!([203_000, 201_659, 500]));
}

#[test]
fn a_named_type_adds_up_wherever_it_is_embedded() {
    let sandbox = Sandbox::with(&shop::profile());
    let order = &sandbox.json(&["report", "-C", "struct order"])["types"][0];
    assert_eq!(entry(&order["members"], "path", "price")["reads"], 200_400);
    // One copy reads both addresses of an order.
    let address = &sandbox.json(&["report", "-C", "address_t"])["types"][0];
    assert_eq!(figures(entry(&address["members"], "path", "zip")), json!([109, 0, 0]));
    assert_eq!(figures(address), json!([109, 0, 5]));
    let members = sandbox.json(&["report", "members", "-C", "address"]);
    assert_eq!(entry(&members["members"], "place", "address::zip")["reads"], 109);
}

#[test]
fn leaves_have_the_paths_that_users_write() {
    let view = Sandbox::with(&shop::profile()).json(&["report", "types"]);
    let members = |name| &entry(&view["types"], "name", name)["members"];
    assert_eq!(entry(members("book"), "path", "slots[].ship_to.zip")["offset"], 84);
    assert_eq!(entry(members("geo::Circle"), "path", "layer")["reads"], 60);
    assert_eq!(entry(members("geo::Circle"), "path", "uses")["writes"], 20);
    assert_eq!(figures(entry(members("order"), "path", "paid")), json!([0, 3, 0]));
    assert_eq!(entry(members("alloc::sync::ArcInner<app::Registry>"), "path", "data.names.data.Some.__0")["reads"], 30);
    let gift = entry(members("order"), "path", "gift");
    assert_eq!(json!([gift["offset"], gift["bit_offset"], gift["bit_size"]]), json!([152, 1, 2]));
}

#[test]
fn a_place_skips_the_standard_library_and_stops_at_a_lock() {
    let view = Sandbox::with(&shop::profile()).json(&["report", "members"]);
    assert_eq!(view["members"][0]["place"], "order::price");
    for (place, reads) in
        [("app::Registry::names", 60), ("geo::Circle::uses", 20), ("book::slots.price", 400), ("ticks", 0)]
    {
        assert_eq!(entry(&view["members"], "place", place)["reads"], reads);
    }
}

#[test]
fn only_a_member_that_nothing_could_have_read_is_marked() {
    let view = Sandbox::with(&shop::profile()).json(&["report", "types"]);
    let idle = |name, path| entry(&entry(&view["types"], "name", name)["members"], "path", path)["idle"].clone();
    assert_eq!([idle("order", "id"), idle("order", "rush")], [json!("never_read"), json!("never_touched")]);
    // Through another arm of its union, and inside an order.
    assert_eq!([idle("order", "paid.coupon"), idle("address", "street")], [Value::Null, Value::Null]);
}

#[test]
fn a_layout_reads_like_its_language() {
    let sandbox = Sandbox::with(&shop::profile());
    let c = ["struct order {", "/* 4 bytes hole */", "int zip; /* 76 4 50", "} ship_to;", "int gift:2; /* 152:1"];
    let text = sandbox.text(&["report", "-EC", "order"]);
    assert_has(&text, &c);
    assert_has(&text, &["cacheline 1 (64 bytes) was 12 bytes ago", "7 bytes and 5 bits padding", "total() shop.c:20"]);
    let cpp = sandbox.text(&["report", "-C", "Circle"]);
    assert_has(&cpp, &["class geo::Circle {", "/* base */ geo::Shape {", "std::atomic<long> uses;"]);
    assert!(!cpp.contains("hole") && !cpp.contains("padding"), "a member lies in its base's padding:\n{cpp}");
    assert_has(
        &sandbox.text(&["report", "-EC", "Registry"]),
        &["names: Mutex<Option<u32>> {", "None,", "Some { __0: u32,"],
    );
}

#[test]
fn what_was_not_measured_is_null() {
    let mut profile = shop::profile();
    profile.run.cache = None;
    let sandbox = Sandbox::with(&profile);
    let view = sandbox.json(&["report", "types", "--top", "1"]);
    assert_eq!(view["types"].as_array().unwrap().len(), 1);
    assert_eq!(
        json!([view["miss_source"], view["types"][0]["l1_misses"], view["types"][0]["samples"]]),
        json!([null, null, null])
    );
    assert_has(&sandbox.error(&["report", "members", "--sort", "misses"]), &["it has: accesses, reads, writes"]);
}

#[test]
fn a_question_with_no_answer_names_the_way_out() {
    let mut profile = shop::profile();
    let sandbox = Sandbox::with(&profile);
    assert_has(&sandbox.error(&["report", "-C", "Ordr"]), &["no type named `Ordr`", "similar: order"]);
    assert_has(&sandbox.error(&["report", "--process", "7"]), &["no process 7", "100 (shop)"]);
    profile.run.mode = Mode::Light;
    assert_has(&Sandbox::with(&profile).error(&["report", "types"]), &["light mode does not record", "--mode exact"]);
    profile.run.mode = Mode::Sample;
    assert_has(&Sandbox::with(&profile).error(&["report", "-C", "unheard_of"]), &["sample for longer"]);
}

#[test]
fn without_debug_info_accesses_go_by_site_and_offset() {
    let mut profile = shop::profile();
    profile.processes[0]
        .accesses
        .iter_mut()
        .for_each(|access| access.subject = Subject::Unknown(UnknownReason::NoDebugInfo));
    shop::first_heap(&mut profile).sites[0].ty = None;
    let sandbox = Sandbox::with(&profile);
    for view in ["members", "types"] {
        assert_has(
            &sandbox.text(&["report", view]),
            &["load_orders() shop.c:12", "8 8 200.0K 1000", "rebuild with -g"],
        );
    }
    let unknown = &sandbox.json(&["report", "unknown"])["unknown"][0];
    assert_eq!(
        json!([unknown["function"], unknown["reason"], unknown["reads"]]),
        json!(["total", "no_debug_info", 200_400])
    );
}

#[test]
fn the_demo_shows_a_layout_and_keeps_its_recording() {
    let sandbox = Sandbox::new();
    assert_has(
        &sandbox.text(&["demo"]),
        &["struct flow {", "char comment[56]; /* 136 56 never touched", "sweep() demo.c:"],
    );
    let flow = &sandbox.json(&["report", "-C", "flow"])["types"][0];
    // Thirty sweeps over 32,768 flows.
    assert_eq!(entry(&flow["members"], "path", "deadline")["reads"], 983_040);
}

#[test]
fn the_dynamic_linkers_data_comes_last_and_still_counts() {
    let mut profile = shop::profile();
    for frame in profile.frames.iter_mut().filter(|frame| frame.function.as_deref() == Some("total")) {
        frame.module = Some("/lib64/ld-linux-x86-64.so.2".into());
    }
    let sandbox = Sandbox::with(&profile);
    let members = sandbox.json(&["report", "members"]);
    assert_eq!(members["members"][0]["place"], "order::id");
    assert_eq!(entry(&members["members"], "place", "order::price")["reads"], 200_000);
    for view in ["summary", "members", "types"] {
        let text = sandbox.text(&["report", view]);
        assert!(text.contains("dynamic linker") && !text.contains("price"), "{text}");
    }
    assert_has(&sandbox.text(&["report", "-C", "order"]), &["price"]);
}

#[test]
fn assembly_is_not_told_to_rebuild() {
    let mut profile = shop::profile();
    profile.frames.iter_mut().for_each(|frame| frame.file = Some("/src/copy.S".into()));
    for access in &mut profile.processes[0].accesses {
        access.subject = Subject::Unknown(UnknownReason::NoDebugInfo);
    }
    let sandbox = Sandbox::with(&profile);
    assert_eq!(sandbox.json(&["report", "unknown"])["coverage"]["reasons"][0]["reason"], "assembly");
    assert!(!sandbox.text(&["report"]).contains("rebuild"));
}

#[test]
fn more_misses_than_accesses_are_no_percentage() {
    let mut profile = shop::profile();
    for access in &mut profile.processes[0].accesses {
        access.counts.l1_misses = 3 * (access.counts.reads + access.counts.writes);
    }
    let sandbox = Sandbox::with(&profile);
    assert_has(&sandbox.text(&["report"]), &["3.0 L1 misses each"]);
    assert_has(&sandbox.text(&["report", "members"]), &["3.0x"]);
}

#[test]
fn the_instances_of_a_template_are_one_source_line() {
    let mut profile = shop::profile();
    for (index, frame) in profile.frames.iter_mut().enumerate() {
        (frame.function, frame.line) = (Some(format!("visit<{index}>").into()), Some(7));
    }
    let price = &Sandbox::with(&profile).json(&["report", "members"])["members"][0];
    let [line] = &price["sources"].as_array().unwrap()[..] else { panic!("{price}") };
    assert_eq!(json!([line["reads"], line["writes"]]), json!([200_000, 1000]));
}
