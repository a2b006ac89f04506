//! The conversations recorded in `tests/transcripts`.

use std::collections::BTreeSet;
use std::path::Path;

use slotwise_testkit::transcript::Transcript;

use crate::{PROGRAM, start};

pub fn transcripts() -> Vec<Transcript> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    Transcript::load_all(&root.join("tests/transcripts")).unwrap()
}

#[test]
fn every_transcript_replays() {
    let replay = |transcript: &Transcript| transcript.replay_on(Path::new(PROGRAM)).err();
    let faults: Vec<_> = transcripts().iter().filter_map(replay).map(|e| e.to_string()).collect();
    assert!(faults.is_empty(), "{} transcripts failed:\n\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn every_command_is_in_a_transcript() {
    let used: BTreeSet<_> = transcripts().iter().flat_map(Transcript::command_names).collect();
    let registry = start(&[]).client().call("COMMAND LIST");
    let names: BTreeSet<_> = registry.items().iter().map(|name| name.text().to_owned()).collect();
    assert!(names.contains("get") && names.contains("client|id"));
    let unused: Vec<_> = names.difference(&used).collect();
    assert!(unused.is_empty(), "no transcript uses {unused:?}");
}
