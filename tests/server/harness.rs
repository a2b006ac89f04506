//! The checks that others rely on must be able to fail.

use std::fs;

use slotwise_testkit::Protocol;
use slotwise_testkit::comparison::{Comparison, sequence};
use slotwise_testkit::generator::Templates;
use slotwise_testkit::transcript::Transcript;

use crate::start;

#[test]
fn a_wrong_reply_fails_a_transcript() {
    let server = start(&[]);
    let path = server.dir().join("wrong.txt");
    fs::write(&path, "> ECHO a\n\"a\"\n(resp3)\n\"b\"\n").unwrap();
    let transcript = Transcript::load_all(&path).unwrap().remove(0);
    transcript.replay(server.address(), Protocol::Resp2).unwrap();
    let fault = transcript.replay(server.address(), Protocol::Resp3).unwrap_err();
    assert!(fault.to_string().contains("wrong.txt:1 (Resp3): > ECHO a"), "{fault}");
}

#[test]
fn a_disagreement_is_found_and_cut_down_to_its_cause() {
    let (usual, odd) = (start(&[]), start(&["--databases", "1"]));
    let templates = Templates::load(&[Templates::directory().join("keys.txt")]).unwrap();
    let comparison =
        Comparison { oracle: usual.address(), subject: odd.address(), protocol: Protocol::Resp2 };
    let fault = comparison.check(sequence(&templates, 1, 1000)).unwrap_err().to_string();
    assert!(fault.contains("DB index is out of range"), "{fault}");
    assert!(fault.lines().filter(|line| line.starts_with("> ")).count() <= 2, "{fault}");
}
