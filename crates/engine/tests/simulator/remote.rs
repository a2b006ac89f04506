//! Clients on other hosts, which the black-box tests cannot be.

use slotwise_config::{Access, Settings};
use slotwise_engine::Peer;

use crate::calm::Calm;

/// What a client on another host gets for `input`.
fn reply_to_remote(input: &str, change: impl FnOnce(&mut Settings)) -> String {
    let mut settings = Settings::default();
    change(&mut settings);
    let mut server = Calm::with(settings, 1, [Peer { is_local: false, ..Peer::default() }]);
    server.send(0, input.as_bytes());
    String::from_utf8(server.outputs.remove(0)).unwrap()
}

#[test]
fn protected_mode_turns_others_away_until_there_is_a_password() {
    let refusal = reply_to_remote("PING\r\n", |_| {});
    assert!(refusal.starts_with("-DENIED ") && refusal.lines().count() == 1, "{refusal}");
    let with_password = |settings: &mut Settings| settings.requirepass = Some(b"secret".into());
    assert_eq!(reply_to_remote("AUTH secret\r\nPING\r\n", with_password), "+OK\r\n+PONG\r\n");
    assert_eq!(
        reply_to_remote("PING\r\n", |settings| settings.protected_mode = false),
        "+PONG\r\n"
    );
}

#[test]
fn debug_for_local_clients_is_not_for_others() {
    for (access, reply) in [(Access::Local, "-ERR DEBUG command not allowed"), (Access::Yes, "+OK")]
    {
        let got = reply_to_remote("DEBUG SLEEP 0\r\n", |settings| {
            (settings.protected_mode, settings.enable_debug_command) = (false, access);
        });
        assert!(got.starts_with(reply), "{got}");
    }
}

#[test]
fn protected_configs_for_local_clients_are_not_for_others() {
    for (access, reply) in
        [(Access::Local, "can't set protected config\r\n"), (Access::Yes, "+OK\r\n")]
    {
        let got = reply_to_remote("CONFIG SET dbfilename other.rdb\r\n", |settings| {
            (settings.protected_mode, settings.enable_protected_configs) = (false, access);
        });
        assert!(got.ends_with(reply), "{got}");
    }
}
