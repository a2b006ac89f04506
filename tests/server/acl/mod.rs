//! Users and their rights. The replies themselves are in `tests/transcripts/acl`.

mod changes;
mod files;
mod renames;
mod replication;
mod settings;
mod walk;

use slotwise_testkit::{Client, Server, Value};

/// A new connection, as a user whose password is `secret`, or who needs none.
#[track_caller]
fn log_in(server: &Server, user: &str) -> Client {
    let mut client = server.client();
    client.ok(&format!("AUTH {user} secret"));
    client
}

/// The code of an error, such as `NOPERM`; the empty string for any other reply.
fn code(reply: &Value) -> &str {
    let Value::Error(message) = reply else { return "" };
    message.split(' ').next().unwrap()
}
