//! Sound inputs for each target, made from the project's transcripts and fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use slotwise_config::Setting;
use slotwise_resp::{Reply, split_args};

use crate::lines;
use crate::lua::LIBRARY_CALLS;
use crate::replies::bulks;
use crate::requests::is_left_out;
use crate::server::Server;
use crate::values::is_small;

type Seeds = Vec<Vec<u8>>;

const COMMANDS_IN_SEED: usize = 12;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in the workspace")
}

pub fn read_all(path: PathBuf) -> Seeds {
    let Ok(entries) = fs::read_dir(&path) else { return fs::read(path).into_iter().collect() };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter().flat_map(read_all).collect()
}

/// The commands of each transcript, without their masks.
fn transcripts() -> Vec<Seeds> {
    let command = |line: &[u8]| {
        let line = line.strip_prefix(b"> ")?;
        let masked = line.strip_prefix(b"[").and_then(|rest| rest.splitn(2, |b| *b == b']').nth(1));
        Some(masked.unwrap_or(line).to_vec())
    };
    let files = read_all(root().join("tests/transcripts"));
    files.iter().map(|text| lines(text).filter_map(command).collect()).collect()
}

/// The arguments that follow these words in the transcripts.
fn arguments_of(start: &[&str]) -> impl Iterator<Item = Seeds> {
    let commands = transcripts().concat().into_iter().filter_map(|line| split_args(&line));
    commands.filter_map(move |words| {
        let (first, rest) = words.split_at_checked(start.len())?;
        first.iter().zip(start).all(|(a, b)| a == b.as_bytes()).then(|| rest.to_vec())
    })
}

pub fn commands() -> Seeds {
    let chunks = |lines: &Seeds| -> Seeds {
        let setup = &lines[..lines.len().min(3)];
        lines.chunks(COMMANDS_IN_SEED).map(|chunk| [setup, chunk].concat().join(&b'\n')).collect()
    };
    transcripts().iter().flat_map(chunks).collect()
}

pub fn resp() -> Seeds {
    let forms = |inline: Vec<u8>| {
        let mut wire = Reply::default();
        lines(&inline).filter_map(split_args).for_each(|words| wire.bulks(words.iter()));
        [wire.flatten().to_vec(), inline]
    };
    commands().into_iter().step_by(10).flat_map(forms).collect()
}

pub fn aof() -> Seeds {
    [read_all(root().join("tests/fixtures/appendonlydir")), resp()].concat()
}

pub fn config() -> Seeds {
    const DIRECTIVES: [&str; 6] = [
        "user a on >secret ~k* &c +@read (+set ~a) -get",
        "rename-command get \"g\\x00\"",
        "include conf",
        "include *.conf",
        "replicaof 192.0.2.1 1",
        "# comment\r\nsave 1 2\nsave 3 4\nserver-cpulist 0-7:2,9\nmaxmemory 50%",
    ];
    let text = read_all(root().join("config/slotwise.conf")).concat();
    let lines = lines(&text).map(|line| line.strip_prefix(b"# ").unwrap_or(line));
    let is_setting =
        |line: &&[u8]| line.split(|byte| *byte == b' ').next().and_then(Setting::find).is_some();
    let changes = arguments_of(&["CONFIG", "SET"]).map(|words| words.join(&b' '));
    let directives = DIRECTIVES.map(|line| line.as_bytes().to_vec());
    lines.filter(is_setting).map(<[u8]>::to_vec).chain(changes).chain(directives).collect()
}

pub fn restore() -> Seeds {
    let mut payloads: Seeds =
        arguments_of(&["RESTORE"]).filter_map(|words| words.into_iter().nth(2)).collect();
    for transcript in transcripts() {
        let mut server = Server::new(b"");
        let writes =
            transcript.iter().filter_map(|line| split_args(line)).filter(|words| words.len() > 2);
        for words in writes.filter(|words| !is_left_out(words)) {
            server.call(&words);
            if is_small(&mut server, &words[1]) {
                let dump = server.call(&[b"DUMP", &words[1][..]]);
                payloads.extend(bulks(&dump).into_iter().map(<[u8]>::to_vec));
            }
        }
    }
    payloads.retain(|payload| (11..1000).contains(&payload.len()));
    payloads.iter_mut().for_each(|payload| payload.truncate(payload.len() - 8));
    payloads.sort();
    payloads.dedup();
    payloads
}

pub fn rdb() -> Seeds {
    let file = |payload: &Vec<u8>| {
        let (format, value) = payload[..payload.len() - 2].split_at(1);
        [b"REDIS0014\xfe\x00", format, b"\x01k", value, b"\xff", &[0; 8]].concat()
    };
    [read_all(root().join("tests/fixtures/every-type.rdb")), restore().iter().map(file).collect()]
        .concat()
}

pub fn acl() -> Seeds {
    let rules = arguments_of(&["ACL", "SETUSER"]).filter(|words| words.len() > 1);
    let forms = |words: Seeds| {
        let line = [b"# Users\nuser a ", &words[1..].join(&b' ')[..], b"\nuser b\n"].concat();
        [words[1..].join(&b'\n'), line]
    };
    rules.flat_map(forms).collect()
}

pub fn lua() -> Seeds {
    const ARGUMENTS: [&[u8]; 4] = [
        br#"{"a":[1,-2.5e3,true,null],"b":{"c":"\u00e9\ud83d\ude00\n"}}"#,
        b"\x93\x01\xa1a\x82\xc3\xcb\0\0\0\0\0\0\0\0\xd3\0\0\0\0\0\0\0\x01\xdc\0\0\n1\n0",
        b">!4bBi3Ldc2sx c0\n1\n2\n3\n4\n5.5\nab\ncd\nef",
        b"-255\n-4",
    ];
    let choices = 0..LIBRARY_CALLS.len() as u8;
    let calls = choices.clone().flat_map(|choice| ARGUMENTS.map(|rest| [&[choice], rest].concat()));
    let scripts = arguments_of(&["EVAL"]).filter_map(|words| words.into_iter().next());
    let libraries = arguments_of(&["FUNCTION", "LOAD"]).filter_map(|mut words| words.pop());
    let scripts = scripts.chain(libraries);
    calls.chain(scripts.map(|script| [vec![choices.end], script].concat())).collect()
}
