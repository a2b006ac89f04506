use std::collections::BTreeSet;

use slotwise_config::{Class, Mutability, Setting, Settings, manual};

use crate::{get, load, set, start};

/// The names in Redis 8.8's `CONFIG GET *`.
const REDIS_NAMES: &str = include_str!("redis-names.txt");

/// A valid value other than the default.
fn other_value(row: &Setting) -> String {
    let listed = row.values();
    let guesses = ["1", "2", "300", "2mb", "KEA", "1 1", "1 1 1", "force", "normal 1 1 1"];
    let is_other = |value: &&str| match start(&[&format!("--{}", row.name), value], &[]) {
        Ok(accepted) => row.text(&accepted.settings) != row.text(&Settings::default()),
        Err(error) => error.contains("is accepted, because"),
    };
    guesses.into_iter().chain(listed.split(", ")).find(is_other).expect(row.name).into()
}

#[test]
fn each_of_redis_settings_works_has_no_effect_or_is_refused() {
    for name in REDIS_NAMES.lines() {
        let row = Setting::find(name.as_bytes()).expect(name);
        assert!(load(format!("{name} \"{}\"", row.default)).is_ok(), "{name}");
        let value = other_value(row);
        let outcome = load(format!("{name} {value}"));
        match row.class {
            Class::Works => {
                let accepted = outcome.unwrap();
                assert_eq!(accepted.notices, []);
                let fields = Settings { ledger: Default::default(), ..accepted.settings };
                assert_ne!(fields, Settings::default(), "{name} has no field");
            }
            Class::NoEffect(reason) => {
                let notice = outcome.unwrap().notices[0].to_string();
                assert_eq!(notice, format!("{} has no effect: {reason}", row.name));
            }
            Class::Refused(reason) => assert!(outcome.unwrap_err().ends_with(reason), "{name}"),
        }
        let is_settable =
            row.mutability == Mutability::Live && !matches!(row.class, Class::Refused(_));
        assert_eq!(set(&Settings::default(), &[name, &value]).is_ok(), is_settable, "{name}");
    }
}

#[test]
fn every_value_survives_a_rewrite() {
    for row in Setting::all().filter(|row| !matches!(row.class, Class::Refused(_))) {
        let settings = load(format!("{} {}", row.name, other_value(row))).unwrap().settings;
        assert_eq!(load(settings.rewrite(b"")).unwrap().settings, settings);
    }
}

#[test]
fn names_are_distinct() {
    let mut seen = BTreeSet::new();
    for name in Setting::all().flat_map(Setting::names) {
        assert!(seen.insert(name), "{name} is declared twice");
    }
}

#[test]
fn passwords_are_marked_secret() {
    for row in Setting::all().filter(|row| row.name.ends_with("pass") || row.name == "masterauth") {
        assert!(row.is_secret(), "{}", row.name);
    }
    assert!(!Setting::find(b"port").unwrap().is_secret());
}

#[test]
fn the_annotated_file_gives_the_defaults() {
    let accepted = load(manual::annotated_file()).unwrap();
    assert_eq!((&accepted.settings, accepted.notices), (&Settings::default(), vec![]));
    let defaults = ["bind=127.0.0.1 -::1", "save=3600 1 300 100 60 10000"];
    assert_eq!(get(&accepted.settings, &["bind", "save"]), defaults);
}

#[test]
fn the_generated_files_are_current() {
    let cure = "run `cargo run -p slotwise-config --example manual`";
    assert!(include_str!("../../../../config/slotwise.conf") == manual::annotated_file(), "{cure}");
    assert!(include_str!("../../../../docs/settings.md") == manual::page(), "{cure}");
}
