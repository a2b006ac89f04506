//! Conversations with the nodes of a cluster, a line for each command and its reply.
//!
//! ```text
//! a> GET foo => MOVED 12182 @b
//! a2> BLPOP bar 0 => ...
//! a> until CLUSTER COUNTKEYSINSLOT 5061 => 0
//! a2> => [bar, x]
//! ```
//!
//! A prompt's letter is a node, and a digit makes another connection to it. With no command, a
//! frame is read; `...` waits until the client is blocked. `@b` is a node's address, `%b` its host
//! and port as two words, and `$b` its id. `~` at the end of a reply stands for any text.

use std::collections::BTreeMap;

use crate::cluster::Node;
use crate::{Value, wait_until};

/// A reply on one line.
pub fn brief(reply: &Value) -> String {
    match reply {
        Value::Error(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        _ if reply.is_nil() => "nil".into(),
        _ => match reply.as_items() {
            Some(items) => format!("[{}]", items.iter().map(brief).collect::<Vec<_>>().join(", ")),
            None => reply.text().into(),
        },
    }
}

fn matches(got: &str, expected: &str) -> bool {
    expected.strip_suffix('~').map_or(got == expected, |start| got.starts_with(start))
}

/// Plays the whole dialogue, and then fails with every line whose reply was wrong.
#[track_caller]
pub fn play(dialogue: &str, nodes: &[Node]) {
    let mut text = dialogue.to_owned();
    for (letter, node) in ('a'..).zip(nodes) {
        text = text.replace(&format!("@{letter}"), &format!("127.0.0.1:{}", node.port()));
        text = text.replace(&format!("%{letter}"), &format!("127.0.0.1 {}", node.port()));
        text = text.replace(&format!("${letter}"), &node.id);
    }
    let (mut clients, mut faults) = (BTreeMap::new(), Vec::new());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (prompt, rest) = line.split_once('>').expect(line);
        let (command, expected) = rest.split_once(" => ").expect(line);
        let node = &nodes[usize::from(prompt.as_bytes()[0] - b'a')];
        let client = clients.entry(prompt).or_insert_with(|| node.client());
        let what = format!("{line}, after {faults:#?}");
        if let Some(command) = command.strip_prefix(" until ") {
            wait_until(&what, || matches(&brief(&client.call(command)), expected));
        } else if expected == "..." {
            let blocked = || node.client().info("blocked_clients").integer();
            let before = blocked();
            client.send(command);
            wait_until(&what, || blocked() > before);
        } else {
            let got = brief(&if command.is_empty() { client.read() } else { client.call(command) });
            faults.extend((!matches(&got, expected)).then(|| format!("{line}\n  but got {got}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
