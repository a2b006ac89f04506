//! Several cores behave as one interpreter.

use slotwise_script::Sha;

use crate::harness::Core;

fn two_cores() -> (Core, Core) {
    let first = Core::new();
    let second = Core::sharing(&first.catalog);
    (first, second)
}

fn knows(core: &mut Core, source: &str) -> bool {
    core.vm.script(Sha::of(source.as_bytes())).unwrap().is_some()
}

#[test]
fn a_script_is_there_for_all_until_a_flush() {
    let (mut first, mut second) = two_cores();
    first.vm.load_script(b"return 1").unwrap();
    assert!(knows(&mut second, "return 1"));
    first.catalog.flush_scripts();
    assert!(!knows(&mut first, "return 1") && !knows(&mut second, "return 1"));
}

#[test]
fn the_least_recently_used_eval_script_is_evicted_everywhere() {
    let (mut first, mut second) = two_cores();
    first.vm.load_script(b"return 'loaded'").unwrap();
    for number in 0..2000 {
        assert_eq!(first.eval(&format!("return {number}")), format!(":{number}"));
        assert!(knows(&mut second, "return 0"));
    }
    assert!(!knows(&mut first, "return 1") && knows(&mut second, "return 'loaded'"));
    let usage = first.catalog.usage();
    assert_eq!((usage.scripts, usage.evicted_scripts), (501, 1500));
}

#[test]
fn a_library_has_its_variables_once_and_logs_once() {
    let (mut first, mut second) = two_cores();
    let counter = "redis.log(redis.LOG_NOTICE, 'loaded', 1) local n = 0
        redis.register_function('next', function() n = n + 1 return n end)";
    first.load(counter);
    assert_eq!(
        [first.fcall("next"), second.fcall("NEXT"), first.fcall("next")],
        [":1", ":2", ":3"]
    );
    assert_eq!([first.server.log.concat(), second.server.log.concat()].concat(), b"loaded 1");
    second.load(counter);
    assert_eq!(first.fcall("next"), ":1");
}

#[test]
fn a_replaced_library_is_replaced_everywhere() {
    let (mut first, mut second) = two_cores();
    for number in 0..200 {
        first.load(&format!("redis.register_function('f', function() return {} end)", number % 70));
        assert_eq!(second.fcall("f"), format!(":{}", number % 70));
    }
}

#[test]
fn old_versions_of_a_library_do_not_pile_up() {
    const LEN: usize = 1 << 20;
    let (mut first, mut second) = two_cores();
    for number in 0..20 {
        let text = format!("{}{number}", "x".repeat(LEN));
        first.load(&format!("redis.register_function('f', function() return #'{text}' end)"));
        assert_eq!(second.fcall("f"), format!(":{}", text.len()));
    }
    assert!(first.catalog.usage().function_vm_bytes < 2 * 10 * LEN);
}

#[test]
fn cores_draw_from_one_random_sequence() {
    let (mut first, mut second) = two_cores();
    let draw = "return math.random(100)";
    assert_eq!([first.eval(draw), second.eval(draw), first.eval(draw)], [":40", ":85", ":36"]);
    assert_eq!(first.eval("math.randomseed(-5) return math.random(1000)"), ":817");
    assert_eq!(second.eval("return math.random(1000)"), ":227");
}

#[test]
fn settings_last_for_one_run() {
    let mut core = Core::new();
    let encode = "return {cjson.encode(1.25), true}";
    let tuned = format!("cjson.encode_number_precision(1) redis.setresp(3) {encode}");
    assert_eq!(core.eval(&tuned), "*2 $1 1 :1");
    assert_eq!(core.eval(encode), "*2 $4 1.25 :1");
    assert_eq!(core.eval("return false"), "$-1");
}
