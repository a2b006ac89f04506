use std::collections::BTreeSet;

use super::*;

const LIMITS: Limits = Limits { intset_entries: 12, listpack_entries: 16, listpack_value: 24 };

fn member(rng: &mut fastrand::Rng, kinds: u8) -> Vec<u8> {
    match rng.u8(..kinds) {
        0 => rng.i64(-4..4).to_string(),
        1 => (rng.i64(-1..=1) << rng.choice([15, 31, 63]).unwrap()).to_string(),
        2 => format!("0{}", rng.u8(..8)),
        3 => rng.u8(..).to_string(),
        _ => "x".repeat(rng.usize(..30)),
    }
    .into_bytes()
}

fn set_of(members: &[&str]) -> Set {
    let mut set = Set::default();
    members.iter().for_each(|member| assert!(set.insert(member.as_bytes(), LIMITS)));
    set
}

#[test]
fn follows_a_model_in_every_form() {
    let mut encodings = BTreeSet::new();
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut set, mut model) = (Set::default(), BTreeSet::new());
        let kinds = rng.u8(1..=5);
        for _ in 0..200 {
            let member = member(&mut rng, kinds);
            assert_eq!(set.contains(&member), model.contains(&member));
            match rng.u8(..20) {
                0 => {
                    let count = rng.usize(..4);
                    let left = model.len().saturating_sub(count);
                    set.pop(count, &mut rng, |member| assert!(model.remove(member)));
                    assert_eq!(model.len(), left);
                }
                1..7 => assert_eq!(set.remove(&member), model.remove(&member)),
                _ => assert_eq!(set.insert(&member, LIMITS), model.insert(member)),
            }
            assert_eq!((set.len(), set.heap_bytes()), (model.len(), set.recount()));
        }
        let members: Vec<_> = set.iter().map(|member| member.to_vec()).collect();
        assert!((0..).map_while(|index| set.nth(index)).map(|it| it.to_vec()).eq(members.clone()));
        assert_eq!(BTreeSet::from_iter(members), model);
        encodings.insert(set.encoding());
    }
    assert_eq!(encodings.len(), 3);
}

#[test]
fn every_member_is_as_likely_to_be_popped() {
    let (long, mut rng) = ("x".repeat(30), fastrand::Rng::with_seed(1));
    for members in [["1", "2", "3", "4"], ["a", "b", "c", "d"], ["a", "b", "c", &long]] {
        let (set, mut popped) = (set_of(&members), Vec::new());
        (0..2000).for_each(|_| set.clone().pop(2, &mut rng, |member| popped.push(member.to_vec())));
        for member in members {
            let times = popped.iter().filter(|popped| *popped == member.as_bytes()).count();
            assert!((900..1100).contains(&times), "{member} went {times} times");
        }
    }
}
