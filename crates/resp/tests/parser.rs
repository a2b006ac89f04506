//! The parser gives the same requests, or the same error, however its input is split.

use slotwise_resp::{Arguments, BLOB_MIN_LEN, Limits, Parser, ProtocolError, Reply, Unfilled};

const LIMITS: Limits = Limits { max_bulk_len: 1 << 20, authenticated: true };

type Requests = Vec<Vec<Vec<u8>>>;

fn parse<'a>(
    chunks: impl IntoIterator<Item = &'a [u8]>,
    limits: Limits,
) -> (Requests, Option<ProtocolError>) {
    let (mut parser, mut arguments, mut requests) =
        (Parser::default(), Arguments::default(), vec![]);
    for mut chunk in chunks {
        loop {
            match parser.parse(&mut chunk, limits, &mut arguments) {
                Ok(Some(range)) => {
                    requests.push(arguments.argv(range).iter().map(<[u8]>::to_vec).collect());
                }
                Ok(None) => break,
                Err(error) => return (requests, Some(error)),
            }
        }
        assert!(chunk.is_empty());
    }
    (requests, None)
}

fn random_requests(rng: &mut fastrand::Rng) -> (Requests, Vec<u8>) {
    let argument = |rng: &mut fastrand::Rng| {
        let len =
            if rng.u8(..100) == 0 { BLOB_MIN_LEN - 1 + rng.usize(..3) } else { rng.usize(..14) };
        (0..len).map(|_| *rng.choice(b"\r\n*$01a\0").unwrap()).collect::<Vec<u8>>()
    };
    let requests: Requests = (0..rng.usize(1..6))
        .map(|_| (0..rng.usize(..5)).map(|_| argument(rng)).collect())
        .collect();
    let mut wire = Reply::default();
    requests.iter().for_each(|request| wire.bulks(request.iter()));
    (requests, wire.flatten().to_vec())
}

#[test]
fn any_split_gives_the_same_requests() {
    for seed in 0..300 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (requests, wire) = random_requests(rng);
        for size in [1, 2, rng.usize(3..40), wire.len()] {
            assert_eq!(parse(wire.chunks(size), LIMITS), (requests.clone(), None), "seed {seed}");
        }
    }
}

#[test]
fn damaged_input_reads_the_same_whole_and_bytewise() {
    for seed in 0..1500 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (_, mut wire) = random_requests(rng);
        let at = rng.usize(..wire.len().min(80));
        wire[at] = *rng.choice(b"\r\n*$-09\"x").unwrap();
        assert_eq!(parse([&wire[..]], LIMITS), parse(wire.chunks(1), LIMITS), "seed {seed}");
    }
}

#[test]
fn a_long_argument_can_be_read_into_its_own_buffer() {
    for seed in 0..20 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let value: Vec<u8> = (0..rng.usize(70_000..300_000)).map(|at| (at % 251) as u8).collect();
        let mut wire = Reply::default();
        wire.bulks([&b"echo"[..], &value, &value].into_iter());
        let (mut parser, mut arguments) = (Parser::default(), Arguments::default());
        let (mut rest, mut lent) = (wire.flatten(), 0);
        while !rest.is_empty() {
            let len = rng.usize(1..20_000).min(rest.len());
            if let Some(Unfilled { mut buffer, room }) = parser.lend_buffer() {
                assert!(room > 0 && room <= buffer.capacity() - buffer.len());
                buffer.extend(rest.split_off(..len.min(room)).unwrap());
                parser.return_buffer(buffer);
                lent += 1;
            } else {
                parser.parse(&mut rest.split_off(..len).unwrap(), LIMITS, &mut arguments).unwrap();
            }
        }
        assert!(lent > 2 && arguments.all().iter().eq([&b"echo"[..], &value, &value]));
    }
}

#[test]
fn inline_commands_mix_with_frames() {
    let (requests, error) = parse([&b"set a 'b c'\r\n\n*1\r\n$4\r\nping\r\n"[..]], LIMITS);
    assert_eq!(requests, [vec![&b"set"[..], b"a", b"b c"], vec![], vec![b"ping"]]);
    assert_eq!(error, None);
}

#[test]
fn bad_frames_name_their_fault() {
    let error = |input: &[u8], authenticated| parse([input], Limits { authenticated, ..LIMITS }).1;
    assert_eq!(error(b"*x\r\n", true), Some(ProtocolError::InvalidCount));
    assert_eq!(error(b"*3000000000\r\n", true), Some(ProtocolError::InvalidCount));
    assert_eq!(error(b"*1\r\nx\r\n", true), Some(ProtocolError::ExpectedBulk(b'x')));
    assert_eq!(error(b"*1\r\n$-1\r\n", true), Some(ProtocolError::InvalidLength));
    assert_eq!(error(b"*1\r\n$2000000\r\n", true), Some(ProtocolError::InvalidLength));
    assert_eq!(error(b"\"a\r\n", true), Some(ProtocolError::UnbalancedQuotes));
    assert_eq!(error(&[b'a'; 70_000], true), Some(ProtocolError::InlineTooBig));
    assert_eq!(error(b"*11\r\n", false), Some(ProtocolError::CountBeforeAuth));
    assert_eq!(error(b"*1\r\n$16385\r\n", false), Some(ProtocolError::LengthBeforeAuth));
}

#[test]
fn a_declared_length_reserves_nothing() {
    let mut parser = Parser::default();
    let mut input = &b"*2000000000\r\n$1000000\r\nab"[..];
    assert_eq!(parser.parse(&mut input, LIMITS, &mut Arguments::default()), Ok(None));
    assert_eq!(parser.buffered(), 2);
}
