//! Damaged values get an error, or come out sound.

use fastrand::Rng;
use slotwise_rdb::{Compression, payload};

use crate::samples::{describe, keyspace, samples, tight};
use crate::{restore, seal, unseal};

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    const HUGE: [&[u8]; 3] =
        [b"\x80\xff\xff\xff\xff", b"\x81\x7f\xff\xff\xff\xff\xff\xff\xff", &[0xff; 8]];
    let (at, other) = (rng.usize(..bytes.len()), rng.usize(..bytes.len()));
    match rng.u8(..10) {
        0 | 1 => bytes[at] ^= 1 << rng.u8(..8),
        2 | 3 => bytes[at] = bytes[at].wrapping_add_signed(rng.i8(-2..=2)),
        4 => bytes[at] = [0, 1, 0x7f, 0x80, 0xc3, 0xfe, 0xff][rng.usize(..7)],
        5 => bytes[at] = bytes[other],
        6 => bytes[0] = rng.u8(..30),
        7 => _ = bytes.splice(at..=at, HUGE[rng.usize(..3)].iter().copied()),
        8 => bytes.truncate(at + 1),
        _ => {
            let len = rng.usize(..=(bytes.len() - at.max(other)).min(20));
            bytes.copy_within(other..other + len, at);
        }
    }
}

/// `MUTATIONS=100000` searches further than the usual run.
#[test]
fn a_mutated_value_is_refused_or_sound() {
    let rounds = std::env::var("MUTATIONS").map_or(400, |count| count.parse().unwrap());
    let (mut keys, settings, samples) = (keyspace(), tight(), samples());
    let dumps = |item| [Compression::Off, Compression::Lzf].map(|how| payload::dump(item, how));
    let originals = samples.iter().flat_map(dumps).filter(|payload| payload.len() < 2000);
    let (mut accepted, mut refused) = (0, 0);
    for original in originals {
        let (records, version) = unseal(&original);
        for seed in 0..rounds {
            let (mut rng, mut records) = (Rng::with_seed(seed), records.to_vec());
            (0..rng.u8(1..=2)).for_each(|_| mutate(&mut records, &mut rng));
            let Ok(item) = restore(&mut keys, &seal(&records, version), &settings) else {
                refused += 1;
                continue;
            };
            let (first, again) = (describe(item), payload::dump(item, Compression::Off));
            let second = restore(&mut keys, &again, &settings).map(describe);
            assert_eq!(second, Ok(first), "from {}", records.escape_ascii());
            accepted += 1;
        }
    }
    assert!(accepted > rounds && refused > rounds, "{accepted} accepted, {refused} refused");
}

#[test]
fn broken_invariants_are_named() {
    let cases: [(&[u8], &str); 15] = [
        (b"\x02\x02\x01a\x01a", "twice"),
        (b"\x02\x02\x011\xc0\x01", "twice"),
        (b"\x04\x02\x01a\x01x\x01a\x01y", "twice"),
        (b"\x14\x0c\x0c\0\0\0\x02\0\x811\x02\x01\x01\xff", "twice"),
        (b"\x03\x02\x01a\x011\x01a\x012", "twice"),
        (b"\x03\x01\x01a\xfd", "not a number"),
        (b"\x05\x01\x01a\0\0\0\0\0\0\xf8\x7f", "not a number"),
        (b"\x11\x0e\x0e\0\0\0\x02\0\x01\x01\x83nan\x04\xff", "not a number"),
        (b"\x11\x0f\x0f\0\0\0\x04\0\x01\x01\x09\x01\x02\x01\x08\x01\xff", "out of order"),
        (b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x07\0\x06\0", "out of order"),
        (b"\x10\x09\x09\0\0\0\x01\0\x01\x01\xff", "within a member"),
        (b"\x12\x01\x02\x07\x07\0\0\0\0\0\xff", "empty"),
        (
            b"\x0f\x01\x100123456789abcdef\x12\x12\0\0\0\x05\0\0\x01\0\x01\x01\x01\x81f\x02\0\x01\xff\0\0\0\0",
            "node is malformed",
        ),
        (b"\x0f\0\x01\0\0\0", "counters disagree"),
        (b"\x0f\0\0\0\0\x01\x01g\0\0\x010123456789abcdef01234567\x01\0", "its consumers"),
    ];
    for (records, expected) in cases {
        let cause =
            restore(&mut keyspace(), &seal(records, 11), &tight()).map(describe).unwrap_err();
        assert!(cause.to_string().contains(expected), "{}: {cause}", records.escape_ascii());
    }
}
