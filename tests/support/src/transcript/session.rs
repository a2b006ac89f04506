//! The connections of one run of a transcript, each opened when it is first named.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::time::Duration;

use super::file::{Action, Step};
use crate::words::{self, Word};
use crate::{Client, Mask, Protocol, Result, Value, encode, poll};

/// Shorter than other tests' patience: every step is small, and a wrong one often never answers.
const STEP_PATIENCE: Duration = Duration::from_secs(15);

struct Connection {
    client: Client,
    /// The reply to `CLIENT ID`, asked first because a blocked client cannot be asked.
    id: Value,
}

pub(super) struct Session {
    address: SocketAddr,
    protocol: Protocol,
    connections: HashMap<String, Connection>,
}

impl Session {
    pub fn new(address: SocketAddr, protocol: Protocol) -> Self {
        Self { address, protocol, connections: HashMap::new() }
    }

    /// Carries out a step, and returns its reply as a transcript shows it.
    pub fn perform(&mut self, step: &Step) -> Result<String> {
        let command = self.expand(&step.command)?;
        let client = &mut self.connection(&step.connection)?.client;
        let show = |reply: Option<Value>| match reply {
            Some(reply) => {
                let text = Mask::apply_all(&step.masks, reply).to_string();
                text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
            }
            None => "(closed)".to_owned(),
        };
        if matches!(step.action, Action::Call | Action::Send | Action::Block) {
            client.try_write(&encode(&command))?;
        }
        match &step.action {
            Action::Call | Action::Receive => Ok(show(client.try_read()?)),
            Action::Send => Ok(String::new()),
            Action::Block => self.wait_until_blocked(&step.connection).map(|()| String::new()),
            Action::Scan(group) => Ok(show(Some(scan(client, command, *group)?))),
            Action::Until(wanted) => {
                let mut last = String::new();
                let outcome = poll(STEP_PATIENCE, || match client.try_call(&command) {
                    Ok(reply) => {
                        last = show(Some(reply));
                        (last == *wanted).then(|| Ok(String::new()))
                    }
                    Err(error) => Some(Err(error)),
                });
                outcome.unwrap_or_else(|| Err(format!("the reply stayed {last}").into()))
            }
        }
    }

    fn connection(&mut self, name: &str) -> Result<&mut Connection> {
        Ok(match self.connections.entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mut client = Client::connect_with(self.address, self.protocol)?;
                client.set_patience(STEP_PATIENCE)?;
                let id = client.try_call(&["CLIENT", "ID"])?;
                entry.insert(Connection { client, id })
            }
        })
    }

    fn client_id(&mut self, name: &str) -> Result<String> {
        match &self.connection(name)?.id {
            Value::Integer(id) => Ok(id.to_string()),
            other => Err(format!("CLIENT ID answered {other}").into()),
        }
    }

    /// The words of a command, with `${name}`, `${1..9}` and `${9*text}` filled in.
    fn expand(&mut self, command: &str) -> Result<Vec<Word>> {
        let mut expanded = Vec::new();
        for word in words::split(command)? {
            let Some(inner) = word.strip_prefix(b"${").and_then(|rest| rest.strip_suffix(b"}"))
            else {
                expanded.push(word);
                continue;
            };
            let inner = str::from_utf8(inner)?;
            if let Some((count, text)) = inner.split_once('*') {
                expanded.push(text.repeat(count.parse()?).into());
            } else if let Some((first, last)) = inner.split_once("..") {
                let numbers = first.parse::<i64>()?..=last.parse()?;
                expanded.extend(numbers.map(|number| number.to_string().into()));
            } else {
                expanded.push(self.client_id(inner)?.into());
            }
        }
        Ok(expanded)
    }

    fn wait_until_blocked(&mut self, name: &str) -> Result<()> {
        let id = self.client_id(name)?;
        let mut observer = Client::connect(self.address)?;
        let is_blocked = |listing: &Value| {
            let mut fields = listing.as_text().unwrap_or_default().split(' ');
            fields.any(|field| field.strip_prefix("flags=").is_some_and(|set| set.contains('b')))
        };
        let outcome =
            poll(STEP_PATIENCE, || match observer.require(&["CLIENT", "LIST", "ID", &id]) {
                Ok(listing) => is_blocked(&listing).then_some(Ok(())),
                Err(error) => Some(Err(error)),
            });
        outcome.unwrap_or_else(|| Err("the client never blocked".into()))
    }
}

/// All that a SCAN, HSCAN, SSCAN or ZSCAN yields, sorted and without repeats.
fn scan(client: &mut Client, mut command: Vec<Word>, group: usize) -> Result<Value> {
    let cursor_position = if command[0].eq_ignore_ascii_case(b"scan") { 1 } else { 2 };
    let mut found = BTreeSet::new();
    loop {
        let reply = client.try_call(&command)?;
        let Some([Value::Bulk(cursor), Value::Array(items)]) = reply.as_items() else {
            return Ok(reply);
        };
        found.extend(items.chunks(group).map(<[Value]>::to_vec));
        if cursor == b"0" {
            return Ok(Value::Array(found.into_iter().flatten().collect()));
        }
        command[cursor_position] = cursor.clone();
    }
}
