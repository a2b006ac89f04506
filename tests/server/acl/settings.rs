//! `user` lines, the settings that guard DEBUG and paths, and where passwords must not show.

use std::fs;

use slotwise_testkit::{Server, Value};

use super::{code, log_in};
use crate::home::Home;
use crate::{PROGRAM, start};

fn start_from(home: &Home) -> Server {
    let file = home.path().join("a.conf");
    Server::start(
        PROGRAM,
        &[&[file.to_str().unwrap()], &home.flags(&["--shards", "2"])[..]].concat(),
    )
    .unwrap()
}

/// Starts from these files, runs the commands and CONFIG REWRITE, and gives the `user` lines that
/// are then in the file, and the users after a restart.
fn rewritten(main: &str, included: &str, commands: &[&str]) -> (Vec<String>, Vec<String>) {
    let home = Home::new();
    let (file, more) = (home.path().join("a.conf"), home.path().join("more.conf"));
    fs::write(&file, main.replace("MORE", more.to_str().unwrap())).unwrap();
    fs::write(more, included).unwrap();
    let server = start_from(&home);
    let replies = log_in(&server, "default").pipeline([commands, &["CONFIG REWRITE"]].concat());
    assert!(replies.iter().all(|reply| code(reply).is_empty()), "{replies:?}");
    let (text, restarted) = (fs::read_to_string(&file).unwrap(), start_from(&home));
    let lines = text.lines().filter(|line| line.starts_with("user")).map(str::to_owned);
    (lines.collect(), log_in(&restarted, "default").call("ACL LIST").texts())
}

#[test]
fn config_rewrite_changes_only_the_lines_of_users_that_changed() {
    let old = "user ann  ON nopass +GET (~a +set)\nuser bob on\nuser cy on\n";
    let commands =
        ["ACL DELUSER bob", "ACL SETUSER cy off", "ACL SETUSER dee \"(~\\\"#\\xc3\\xa9 +get)\""];
    let (lines, users) = rewritten(old, "", &commands);
    let new = [
        "user ann  ON nopass +GET (~a +set)",
        "user cy off sanitize-payload resetchannels -@all",
        r##"user dee off sanitize-payload resetchannels -@all "(~\"#\xc3\xa9" resetchannels -@all +get)"##,
    ];
    assert_eq!(lines, new);
    assert_eq!(
        users[0],
        "user ann on nopass sanitize-payload resetchannels -@all +get (~a resetchannels -@all +set)"
    );
    assert!(
        users.len() == 4 && users[2].ends_with("(~\"#é resetchannels -@all +get)"),
        "{users:?}"
    );
}

#[test]
fn the_default_user_gets_a_line_only_where_requirepass_does_not_give_it() {
    let (lines, users) = rewritten("", "", &["CONFIG SET requirepass secret"]);
    assert!(lines.is_empty() && users[0].contains(" #2bb80d53"));
    let (lines, users) =
        rewritten("user default on nopass +@all\n", "", &["CONFIG SET requirepass secret"]);
    assert!(lines.len() == 1 && users[0].contains(" #2bb80d53"));
    let (_, users) = rewritten("requirepass secret\n", "", &["ACL SETUSER default -keys"]);
    assert!(users[0].contains(" #2bb80d53") && users[0].ends_with("+@all -keys"));
}

#[test]
fn a_user_of_an_included_file_is_overridden_but_not_copied() {
    let included = "user ann on\nuser bob on\nuser cy on nopass +@all\n";
    let commands = ["ACL SETUSER bob off", "ACL DELUSER cy"];
    let (lines, users) = rewritten("user bob nopass\ninclude MORE\n", included, &commands);
    assert_eq!(lines, ["user bob off sanitize-payload resetchannels -@all", "user cy off"]);
    assert!(users[0].starts_with("user ann on "));
    assert_eq!(
        users[1..3],
        ["bob", "cy"].map(|it| format!("user {it} off sanitize-payload resetchannels -@all"))
    );
}

#[test]
fn a_faulty_user_line_stops_the_start() {
    let refusal = |flags| Home::new().refusal(flags);
    let line = refusal(&["--user", "ann", ">hunter2", "+gett"]);
    assert!(
        line.contains("command line: user: Error in applying operation '+gett'")
            && !line.contains("hunter2")
    );
    assert!(refusal(&["--user", "ann", "--aclfile", "users.acl"]).contains("not both"));
}

#[test]
fn paths_can_be_set_only_where_enable_protected_configs_allows() {
    let refusal = start(&[]).client().call("CONFIG SET dbfilename other.rdb");
    assert!(refusal.error().ends_with("can't set protected config"));
    for access in ["yes", "local"] {
        let server = start(&["--enable-protected-configs", access]);
        let (mut client, inner) =
            (server.client(), server.dir().canonicalize().unwrap().join("inner"));
        assert!(client.call("CONFIG SET dir inner").error().contains("No such file"));
        fs::create_dir(&inner).unwrap();
        client.ok("CONFIG SET dir inner dbfilename other.rdb");
        assert_eq!(client.call("CONFIG GET dir").items()[1].text(), inner.to_str().unwrap());
        client.ok("SAVE");
        assert!(inner.join("other.rdb").exists());
    }
}

#[test]
fn debug_needs_both_the_setting_and_the_right() {
    assert!(
        start(&[]).client().call("DEBUG SLEEP 0").error().contains("DEBUG command not allowed")
    );
    let server = start(&[
        "--enable-debug-command",
        "local",
        "--user",
        "ann",
        "on",
        "nopass",
        "+debug|sleep",
        "+debug|jmap",
    ]);
    let replies = log_in(&server, "ann").pipeline(["DEBUG SLEEP 0", "DEBUG RELOAD"]);
    assert_eq!(replies[0], Value::ok());
    assert_eq!(replies[1].error(), "NOPERM User ann has no permissions to run the 'debug' command");
}

#[test]
fn no_password_reaches_a_monitor_or_any_log() {
    let server = start(&["--slowlog-log-slower-than", "0", "--loglevel", "debug"]);
    let (mut client, mut monitor) = (server.client(), server.client());
    monitor.ok("MONITOR");
    let migrate = format!("MIGRATE 127.0.0.1 {} missing 0 100", server.address().port());
    client.pipeline([
        &format!("{migrate} AUTH hunter2"),
        &format!("{migrate} COPY AUTH2 ann hunter2"),
        &format!("COMMAND GETKEYS {migrate} AUTH hunter2"),
        &format!("ACL DRYRUN default COMMAND GETKEYSANDFLAGS {migrate} AUTH2 ann hunter2"),
        "COMMAND GETKEYS GET visible",
        "ACL DRYRUN default AUHT hunter2",
        "CONFIG SET hz 10 primaryauth hunter2",
        "ACL SETUSER ann on >hunter2 +@all",
        "ACL SETUSER ann hunter2",
        "AUTH hunter2",
        "AUTH default hunter2",
        "AUTH bob hunter2",
        "HELLO 2 SETNAME auth AUTH ann hunter2",
        "CONFIG SET requirepass hunter2 masterauth hunter2 tls-key-file-pass hunter2 hz 10",
        "MULTI",
        "AUTH hunter2",
        "EXEC",
    ]);
    let lines = std::iter::repeat_with(|| monitor.read().text().to_owned());
    let seen: String = lines.take_while(|line| !line.ends_with("\"EXEC\"")).collect();
    assert!(seen.contains("\"AUTH2\" \"(redacted)\"") && !seen.contains("hunter2"), "{seen}");
    assert!(seen.contains(r#""GETKEYS" "GET" "visible""#), "{seen}");
    let shown =
        format!("{} {} {}", client.call("SLOWLOG GET 99"), client.call("ACL LOG"), server.log());
    assert!(
        shown.contains("(redacted)") && shown.contains("masterauth") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[test]
fn a_password_from_a_flag_is_rewritten_as_its_hash() {
    let home = Home::new();
    let file = home.path().join("a.conf");
    fs::write(&file, "").unwrap();
    let flags = [vec![file.to_str().unwrap()], home.flags(&["--user ann on >secret"])].concat();
    // The second start has the user from both the file and the flag.
    for _ in 0..2 {
        let server = Server::start(PROGRAM, &flags).unwrap();
        server.client().ok("CONFIG REWRITE");
        let text = fs::read_to_string(&file).unwrap();
        assert!(text.contains("user ann on sanitize-payload \"#2bb80d53"), "{text}");
        assert!(!text.contains("secret"), "{text}");
    }
}
