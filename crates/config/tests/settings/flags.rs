use slotwise_config::Settings;

use crate::start;

fn flags(args: &[&str]) -> Settings {
    start(args, &[]).unwrap().settings
}

#[test]
fn a_flag_takes_its_value_in_any_of_three_ways() {
    for args in [&["--port", "7000"][..], &["--PORT=7000"], &["--port 7000"]] {
        assert_eq!(flags(args).port, 7000);
    }
}

#[test]
fn values_may_start_with_dashes() {
    let settings = flags(&[
        "--bind",
        "*",
        "-::1",
        "--requirepass",
        "--help",
        "--slowlog-log-slower-than",
        "-1",
    ]);
    let bind: Vec<_> = settings.bind.iter().map(|it| (it.ip().unwrap(), it.optional)).collect();
    assert_eq!(bind, [("0.0.0.0".parse().unwrap(), false), ("::1".parse().unwrap(), true)]);
    assert_eq!(settings.requirepass.unwrap(), b"--help");
    assert_eq!(settings.slowlog_log_slower_than, -1);
}

#[test]
fn save_may_be_empty_or_bare() {
    for args in
        [&["--save", "", "--port", "1"][..], &["--save", "--port", "1"], &["--port", "1", "--save"]]
    {
        assert_eq!(flags(args).port, 1);
    }
}

#[test]
fn flags_override_standard_input_which_overrides_the_file() {
    let files: [(_, &[u8]); 2] =
        [("a.conf", b"port 1\ntimeout 1\nshards 1"), ("/dev/stdin", b"port 2\ntimeout 2")];
    let settings = start(&["a.conf", "--port", "3", "-"], &files).unwrap().settings;
    assert_eq!((settings.shards, settings.timeout, settings.port), (1, 2, 3));
}

#[test]
fn cpu_lists_have_ranges_and_steps() {
    assert_eq!(flags(&["--server_cpulist", "9,0-4:2,2"]).server_cpulist.cpus(), [0, 2, 4, 9]);
    for bad in ["3-1", "0-4:0", "0-99999999999", "a"] {
        assert!(start(&["--server-cpulist", bad], &[]).is_err(), "{bad}");
    }
}

#[test]
fn help_and_version_are_found_anywhere() {
    assert!(start(&["--port", "1", "--help"], &[]).unwrap_err().contains("--maxclients 10000"));
    assert!(start(&["-v"], &[]).unwrap_err().starts_with("slotwise 0."));
}

#[test]
fn mistakes_are_named() {
    for (args, expected) in [
        (&["--prot", "1"][..], "command line: unknown setting 'prot'; the nearest is 'port'"),
        (&["--port"], "command line: port: wrong number of arguments"),
        (&["--bind"], "command line: bind: wrong number of arguments"),
        (&["--requirepass 'x"], "unbalanced quotes"),
        (&["missing.conf"], "command line: can't read \"missing.conf\""),
        (&["-p", "1"], "unexpected argument '-p'"),
    ] {
        let error = start(args, &[]).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
