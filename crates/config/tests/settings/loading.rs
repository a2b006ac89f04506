use crate::{load, start};

#[test]
fn a_file_from_windows_loads() {
    let text = "\u{feff}PORT 7000\r\n\r\n  # it's a comment\r\n\trequirepass \"é \\x00\"  \r\nunixsocketperm 770";
    let settings = load(text).unwrap().settings;
    assert_eq!((settings.port, settings.unixsocketperm), (7000, 0o770));
    assert_eq!(settings.requirepass.unwrap(), "é \0".as_bytes());
}

#[test]
fn errors_give_the_place_and_the_cure_but_no_password() {
    for (text, expected) in [
        ("\n\nmaxclient 1", "a.conf:3: unknown setting 'maxclient'; the nearest is 'maxclients'"),
        ("requirepass \"hunter2", "a.conf:1: unbalanced quotes"),
        ("requirepass hunter2 x", "a.conf:1: requirepass: wrong number of arguments"),
        ("requirepasshunter2", "a.conf:1: unknown setting that starts with 'requirepass'; is a"),
        ("MasterAuthhunter2!x y", "unknown setting that starts with 'masterauth'"),
        ("requirepass=hunter2", "a.conf:1: put a space, not '=', after 'requirepass'"),
        ("requirepass:hunter2", "a.conf:1: put a space, not ':', after 'requirepass'"),
        ("masterauth\u{a0}hunter2", "put a space, not '\\u{a0}', after 'masterauth'"),
        (";requirepass=hunter2", "a.conf:1: no setting starts with ';'"),
        ("port 1 # one", "a comment needs a line of its own"),
        ("bind ::1 # one", "a comment needs a line of its own"),
        ("port 65536", "port: argument must be between 0 and 65535 inclusive"),
        ("# old Mac\rrequirepass hunter2\r", "a.conf:1: a NUL or a lone CR"),
        ("p\0o\0r\0t\0", "save the file as UTF-8"),
        ("user a on\nUSER a >hunter2", "a.conf:2: user: Duplicate user found"),
        ("loadmodule a.so", "a.conf:1: 'loadmodule' is refused, because"),
        ("rename-command FLUSHALL", "rename-command: wrong number of arguments"),
        ("slaveof 127.0.0.1 x", "replicaof: Invalid master port"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn only_the_last_value_is_refused() {
    let files: [(_, &[u8]); 1] = [("a.conf", b"socket-mark-id 1\nsocket-mark-id 2\n")];
    assert!(
        start(&["a.conf"], &files).unwrap_err().starts_with("a.conf:2: socket-mark-id: only \"0\"")
    );
    assert!(start(&["a.conf", "--socket-mark-id", "0"], &files).is_ok());
}

#[test]
fn save_lines_replace_the_default_and_add_up() {
    let points = |text| load(text).unwrap().settings.save;
    assert_eq!(points("save 900 1\nsave 60 10000\n"), [(900, 1), (60, 10000)]);
    assert_eq!(points("save 900 1\nsave \"\"\nsave 5 2\n"), [(5, 2)]);
    assert_eq!(points("save 900 1\nsave \"\"\n"), []);
}

#[test]
fn notices_are_grouped_by_reason() {
    let text = "io-threads 4\nhz 20\nhz 30\nbio_cpulist 1\nlua-replicate-commands yes";
    let names: Vec<_> = load(text).unwrap().notices.into_iter().map(|it| it.names).collect();
    assert_eq!(names, [["lua-replicate-commands", "hz"], ["io-threads", "bio-cpulist"]]);
}

#[test]
fn includes_are_read_in_place_and_in_order_of_name() {
    let files: [(_, &[u8]); 6] = [
        ("a.conf", b"port 1\ndir /etc\ninclude */on/*.conf\ninclude none/*\ntimeout 1"),
        ("/etc/d/on/2.conf", b"port 3\ntimeout 3"),
        ("/etc/d/on/1.conf", b"port 2\nshards 2"),
        ("/etc/d/on/.3.conf", b"hidden"),
        ("/etc/d/on/4.txt", b"other"),
        ("/etc/e/off/5.conf", b"other"),
    ];
    let settings = start(&["a.conf"], &files).unwrap().settings;
    assert_eq!((settings.port, settings.shards, settings.timeout), (3, 2, 1));
}

#[test]
fn bad_includes_are_errors() {
    let error = |a: &str| {
        let files: [(_, &[u8]); 3] = [("a.conf", a.as_bytes()), ("bad", b"\nport x"), ("ok", b"")];
        start(&["a.conf"], &files).unwrap_err()
    };
    assert!(error("include bad").starts_with("bad:2: port:"));
    assert!(error("\ninclude gone").starts_with("a.conf:2: can't read \"gone\""));
    assert!(error("include a.conf").contains("does a file include itself?"));
    assert!(error(&"include ok\n".repeat(1001)).starts_with("a.conf:1001: more than 1000"));
}
