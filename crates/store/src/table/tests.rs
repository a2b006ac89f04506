use std::collections::BTreeSet;

use super::*;

fn name(number: usize) -> Vec<u8> {
    // Half share a width, so that a shelf spans many blocks; the rest cover every other width.
    let width = if number.is_multiple_of(2) { 16 } else { number % 300 };
    format!("{number:0width$}").into_bytes()
}

fn toggle(table: &mut Table<Names>, name: &[u8], present: bool) -> bool {
    let probe = table.probe(name);
    match probe.found {
        Some(handle) if !present => _ = table.remove(handle),
        None if present => _ = table.insert(probe, &[name]),
        _ => return false,
    }
    true
}

#[test]
fn follows_a_model_through_growth_and_shrinkage() {
    let (mut table, mut model) = (Table::<Names>::default(), BTreeSet::new());
    let mut rng = fastrand::Rng::with_seed(1);
    for percent in [95, 50, 2, 70] {
        for _ in 0..12_000 {
            let (name, present) = (name(rng.usize(..5000)), rng.u8(..100) < percent);
            let changed = if present { model.insert(name.clone()) } else { model.remove(&name) };
            assert_eq!(toggle(&mut table, &name, present), changed);
        }
        assert_eq!(table.len(), model.len());
        assert_eq!(table.iter().map(<[u8]>::to_vec).collect::<BTreeSet<_>>(), model);
        let numbered = (0..).map_while(|index| table.nth(index));
        assert!(numbered.map(|handle| table.get(handle)).eq(table.iter()));
        assert_eq!(table.heap_bytes(), table.recount());
        table = table.clone();
        assert_eq!(table.heap_bytes(), table.recount());
    }
}

#[test]
fn memory_follows_the_contents_down() {
    let mut table = Table::<Names>::default();
    let names = || (0..40_000).step_by(2).map(name);
    names().for_each(|name| assert!(toggle(&mut table, &name, true)));
    assert!(table.heap_bytes() < table.len() * 35);
    for (_, name) in names().enumerate().filter(|(index, _)| index % 10 != 0) {
        assert!(toggle(&mut table, &name, false));
    }
    assert!(table.heap_bytes() < table.len() * 50);
}
