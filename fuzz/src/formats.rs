//! Targets that need no server.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use slotwise_aof::{Commands, Damage, Manifest, Reader};
use slotwise_config::{Files, Invocation, Setting, Settings};
use slotwise_resp::{Arguments, Argv, Limits, Parser, ProtocolError, glob, parse_f64};

type Words = Vec<Vec<u8>>;

fn words(argv: Argv<'_>) -> Words {
    argv.iter().map(<[u8]>::to_vec).collect()
}

/// Input reads the same however it is split.
pub fn resp(input: &[u8]) {
    let limits = Limits { max_bulk_len: 1 << 20, authenticated: input.len().is_multiple_of(2) };
    let read = |size| -> (Vec<Words>, Option<ProtocolError>) {
        let (mut parser, mut arguments) = (Parser::default(), Arguments::default());
        let mut requests = Vec::new();
        for mut chunk in input.chunks(size) {
            while let Some(request) = parser.parse(&mut chunk, limits, &mut arguments).transpose() {
                match request {
                    Ok(request) => requests.push(words(arguments.argv(request))),
                    Err(error) => return (requests, Some(error)),
                }
            }
        }
        (requests, None)
    };
    let whole = read(usize::MAX);
    assert_eq!(whole, read(1 + input.len() % 7));
    for pair in whole.0.iter().flat_map(|request| request.windows(2)) {
        glob::matches(&pair[0], &pair[1]);
        if let Some(number) = parse_f64(&pair[1]) {
            assert_eq!(parse_f64(&slotwise_resp::format_double(number)), Some(number));
        }
    }
}

/// A file's commands read the same however it is split, and a manifest is written as it is read.
pub fn aof(input: &[u8]) {
    let read = |size| -> (Vec<(Words, usize)>, Result<(), Damage>) {
        let (mut reader, mut out) = (Reader::new(0), Commands::default());
        let outcome = input.chunks(size).try_for_each(|chunk| reader.feed(chunk, &mut out));
        let outcome = outcome.and_then(|()| reader.finish(&mut out));
        let Commands { replay, .. } = out;
        let commands = replay.commands.iter();
        let commands =
            commands.map(|(range, db)| (words(replay.arguments.argv(range.clone())), *db));
        (commands.collect(), outcome)
    };
    assert_eq!(read(usize::MAX), read(1 + input.len() % 7));
    if let Ok(manifest) = Manifest::parse(input) {
        assert_eq!(Manifest::parse(manifest.to_string().as_bytes()), Ok(manifest));
    }
}

struct OneFile<'a>(&'a [u8]);

impl Files for OneFile<'_> {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        (file == "conf").then(|| self.0.to_vec()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<OsString>> {
        Ok(Vec::new())
    }
}

/// What a file sets is written so that it reads back the same, and an error is one line.
pub fn config(input: &[u8]) {
    static INVOCATION: LazyLock<Invocation> =
        LazyLock::new(|| Invocation::parse(["slotwise", "conf"]).expect("the flags are valid"));
    let load = |text: &[u8]| INVOCATION.load(&OneFile(text)).map(|accepted| accepted.settings);
    let values = |settings: &Settings| -> Vec<_> {
        Setting::all().map(|it| (it.name, it.text(settings))).collect()
    };
    match load(input) {
        Err(error) => assert!(!error.to_string().contains(['\r', '\n']), "{error:?}"),
        Ok(settings) => {
            let old = if input.len().is_multiple_of(2) { input } else { b"" };
            let again = load(&settings.rewrite(old)).expect("a rewritten file loads");
            if again != settings {
                assert_eq!(values(&again), values(&settings));
            }
        }
    }
}
