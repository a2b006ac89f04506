//! The handshake: the replica logs in, says what it is, and asks for the stream.

use std::collections::VecDeque;

use slotwise_resp::parse_i64;

use super::fault::quote;
use super::line::Line;
use super::{Fault, write_request};
use crate::{ReplicationId, StreamPoint};

/// Valkey sends the deadlines of hash fields only to a replica that claims a release which reads
/// them. Redis refuses the claim, and nothing comes of that.
const VALKEY_RELEASE: &[u8] = b"9.0.0";

#[derive(Clone, Debug, Default)]
pub struct Greeting {
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
    /// Where the replica's own clients find it.
    pub port: u16,
    pub address: Option<Vec<u8>>,
    /// What its data stands for.
    pub offer: Option<StreamPoint>,
    /// Whether the other side is still its replica, and is to take over.
    pub hands_over: bool,
}

pub(super) enum Answer {
    Continue(StreamPoint),
    FullSync(ReplicationId, u64),
}

pub(super) struct Handshake {
    /// The first has been sent, and awaits its reply.
    requests: VecDeque<(&'static str, Vec<Vec<u8>>)>,
    offer: Option<StreamPoint>,
    line: Line,
}

impl Handshake {
    pub fn new(greeting: Greeting, output: &mut Vec<u8>) -> Self {
        let Greeting { user, password, port, address, offer, hands_over } = greeting;
        let replconf = |words: &[&[u8]]| ("REPLCONF", words.iter().map(|it| it.to_vec()).collect());
        let mut requests = VecDeque::from([("PING", Vec::new())]);
        requests.extend(password.map(|it| ("AUTH", user.into_iter().chain([it]).collect())));
        requests.push_back(replconf(&[b"listening-port", port.to_string().as_bytes()]));
        requests.extend(address.map(|address| replconf(&[b"ip-address", &address])));
        requests.push_back(replconf(&[b"capa", b"eof", b"capa", b"psync2", b"capa", b"slotwise"]));
        requests.push_back(replconf(&[b"version", VALKEY_RELEASE]));
        let mut wish = match offer {
            Some(StreamPoint { id, offset, .. }) => vec![id.to_string(), (offset + 1).to_string()],
            None => vec!["?".into(), "-1".into()],
        };
        wish.extend(hands_over.then(|| "FAILOVER".into()));
        requests.push_back(("PSYNC", wish.into_iter().map(String::into_bytes).collect()));
        let handshake = Self { requests, offer, line: Line::default() };
        handshake.ask(output);
        handshake
    }

    fn ask(&self, output: &mut Vec<u8>) {
        let (name, arguments) = &self.requests[0];
        write_request(output, &[&[name.as_bytes().to_vec()], &arguments[..]].concat());
    }

    pub fn read(
        &mut self,
        input: &mut &[u8],
        output: &mut Vec<u8>,
    ) -> Result<Option<Answer>, Fault> {
        while let Some(line) = self.line.read(input)? {
            match (self.requests[0].0, line.split_at(1)) {
                ("PSYNC", (b"+", answer)) => {
                    let unexpected = || Fault::unexpected(&line, "the reply to PSYNC");
                    return self.understand(answer).map(Some).ok_or_else(unexpected);
                }
                (_, (b"+", _)) | ("REPLCONF", (b"-", _)) => {}
                ("PING", (b"-", error)) if error.starts_with(b"NOAUTH") => {}
                ("PING", (b"-", error)) if error.starts_with(b"NOPERM") => {}
                // A primary that has no AUTH quotes the request, password and all.
                ("AUTH", (b"-", error)) => {
                    let unquoted = error.split(|byte| b"'`\"".contains(byte)).next();
                    let words = unquoted.unwrap_or_default().trim_ascii_end();
                    return Err(Fault::Refused("AUTH", quote(words)));
                }
                (name, (b"-", error)) => return Err(Fault::Refused(name, quote(error))),
                (name, _) => return Err(Fault::unexpected(&line, &format!("the reply to {name}"))),
            }
            self.requests.pop_front();
            self.ask(output);
        }
        Ok(None)
    }

    fn understand(&self, answer: &[u8]) -> Option<Answer> {
        let words: Vec<_> = answer.split(|byte| *byte == b' ').collect();
        match (&words[..], self.offer) {
            ([b"CONTINUE"], Some(point)) => Some(Answer::Continue(point)),
            ([b"CONTINUE", id], Some(point)) => {
                Some(Answer::Continue(StreamPoint { id: ReplicationId::parse(id)?, ..point }))
            }
            ([b"FULLRESYNC", id, offset], _) => {
                let offset = parse_i64(offset)?.try_into().ok()?;
                Some(Answer::FullSync(ReplicationId::parse(id)?, offset))
            }
            _ => None,
        }
    }
}
