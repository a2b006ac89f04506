use fastrand::Rng;

use super::*;

/// Text that falls on the edges between encodings.
fn random_text(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..8) {
        0..3 => {
            let edge = (1i128 << rng.u32(..65)) + rng.i128(-1..=1);
            (if rng.bool() { edge } else { -edge }).to_string().into_bytes()
        }
        3 => rng.choice(["", "-", "-0", "007", "+1", "1 ", "1.0"]).unwrap().into(),
        4 => vec![rng.u8(..); rng.choice([63, 64, 125, 126, 4095, 4096, 16378, 16379]).unwrap()],
        _ => (0..rng.usize(1..4)).map(|_| rng.u8(b'a'..b'd')).collect(),
    }
}

fn elements(texts: &[Vec<u8>]) -> Vec<Element<'_>> {
    texts.iter().map(|text| Element::new(text)).collect()
}

#[test]
fn the_owner_is_one_word() {
    assert_eq!(size_of::<Option<Listpack>>(), size_of::<usize>());
}

#[test]
fn bytes_match_those_of_redis() {
    let texts = ["a", "5", "-1", "4096", "hello", "100000", "3000000000"];
    let pack: Listpack = texts.iter().map(|text| Element::new(text.as_bytes())).collect();
    let dumped = b"\x29\0\0\0\x07\0\x81a\x02\x05\x01\xdf\xff\x02\xf1\0\x10\x03\x85hello\x06\
        \xf2\xa0\x86\x01\x04\xf4\0\x5e\xd0\xb2\0\0\0\0\x09\xff";
    assert_eq!(pack.as_bytes(), dumped);

    for (len, tail) in [(16378, &b"a\x7f\xff\xff"[..]), (16379, b"a\x01\x80\x80\xff")] {
        let pack = Listpack::from_iter([Element::new(&vec![b'a'; len])]);
        assert!(pack.as_bytes().ends_with(tail), "{len}");
    }
}

#[test]
fn behaves_like_a_vector() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let (mut pack, mut model) = (Listpack::new(), Vec::<Vec<u8>>::new());
        for _ in 0..100 {
            let (index, count) = (rng.usize(..=model.len()), rng.usize(..3));
            let new: Vec<_> = (0..rng.usize(..4)).map(|_| random_text(rng)).collect();
            pack.splice(pack.seek(index), count, &elements(&new));
            model.splice(index..model.len().min(index + count), new);
            if rng.u8(..20) == 0 {
                model.retain(|text| text.len() != 2);
                pack.retain(|element| element.text().len() != 2);
            }

            assert_eq!(pack.len(), model.len(), "seed {seed}");
            assert!(pack.iter().map(Element::to_vec).eq(model.iter().cloned()), "seed {seed}");
            assert!(pack.iter().rev().eq(elements(&model).into_iter().rev()), "seed {seed}");
            assert_eq!(Listpack::from_bytes(pack.as_bytes()).as_ref(), Some(&pack));

            let (needle, skip) = (random_text(rng), rng.usize(..3));
            let found = (0..model.len()).step_by(skip + 1).find(|&index| model[index] == needle);
            assert_eq!(pack.find(Element::new(&needle), skip), found.map(|index| pack.seek(index)));
        }
    }
}

#[test]
fn counts_past_the_header_field() {
    let mut pack: Listpack = (0..65_534).map(Element::Int).collect();
    pack.insert(pack.end(), &[Element::Int(-1), Element::Int(-2)]);
    assert_eq!(pack.len(), 65_536);
    assert_eq!(pack.get(pack.seek(65_535)), Some(Element::Int(-2)));
    pack.remove(pack.start(), 3);
    assert_eq!(pack.counted(), Some(65_533));
}

#[test]
fn loading_shortens_wasteful_encodings() {
    let pack = Listpack::from_bytes(b"\x10\0\0\0\xff\xff\x8212\0\x83\xf1\x05\0\x03\xff").unwrap();
    assert_eq!(pack, Listpack::from_iter([12, 5].map(Element::Int)));
}

#[test]
fn damaged_bytes_are_refused_or_consistent() {
    let rng = &mut Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..5000 {
        let texts: Vec<_> = (0..4).map(|_| random_text(rng)).filter(|t| t.len() < 200).collect();
        let mut bytes = Listpack::from_iter(elements(&texts)).as_bytes().to_vec();
        let at = rng.usize(..bytes.len());
        assert_eq!(Listpack::from_bytes(&bytes[..at]), None);
        bytes[at] = rng.u8(..);
        let Some(pack) = Listpack::from_bytes(&bytes) else {
            refused += 1;
            continue;
        };
        let mut backwards: Vec<_> = pack.iter().rev().collect();
        backwards.reverse();
        assert_eq!(Listpack::from_iter(backwards), pack);
    }
    assert!(refused > 1000);
}
