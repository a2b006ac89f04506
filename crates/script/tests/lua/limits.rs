//! No script overflows the stack, takes memory without bound, or escapes a kill.

use crate::harness::{Core, on_a_core};

#[test]
fn deep_recursion_is_an_error() {
    on_a_core(|core| {
        core.assert_fails("local function f() return 1 + f() end f()", "stack overflow");
        core.assert_fails("local function f() ('a'):gsub('a', f) end f()", "stack overflow");
        core.assert_fails("local function f() coroutine.wrap(f)() end f()", "stack overflow");
        core.assert_fails("local function f() assert(load(f)) end f()", "stack overflow");
        core.assert_fails("error(select(2, xpcall(error, error)))", "error in error handling");
        core.assert_fails(&format!("return {}1", "(".repeat(100_000)), "too many syntax levels");
        core.assert_fails("('a'):rep(1e5):find(('a?'):rep(1e5))", "pattern too complex");
    });
}

#[test]
fn deep_data_is_an_error_even_at_the_deepest_call() {
    on_a_core(|core| {
        let deep = "local t = {} for i = 1, 5000 do t = {t} end";
        let cases = [
            ("cjson.encode_max_depth(1e9) cjson.encode(t)", "excessive nesting (1001)"),
            ("cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e5))", "too many nested"),
            ("cmsgpack.unpack(('\\145'):rep(1e5))", "nested too deeply"),
            ("error(('a'):rep(5000):find(('a?'):rep(5000)) .. ' found')", "1 found"),
        ];
        for (action, error) in cases {
            let script = format!(
                "{deep} local function f(n)
                    if n == 0 then {action} end;
                    ('a'):gsub('a', function() f(n - 1) end)
                end f(190)"
            );
            core.assert_fails(&script, error);
        }
        core.assert_fails(&format!("{deep} return t"), "reached lua stack limit");
    });
}

#[test]
fn memory_is_bounded_and_given_back() {
    let mut core = Core::new();
    core.vm.memory_limit = 1 << 20;
    let shared = "local t = {'leaf'} for i = 1, 15 do t = {t, t, t, t} end";
    let long = "local s, t = ('x'):rep(1e5), {} for i = 1, 1000 do t[i] = s end";
    for script in [
        "local t = {} for i = 1, 1e9 do t[i] = i end",
        "local s = 'x' while true do s = s .. s end",
        "return ('x'):rep(1e9)",
        "return cjson.decode('[' .. ('[],'):rep(5e4) .. '1]')",
        "return cmsgpack.unpack('\\221\\0\\1\\0\\0' .. ('\\144'):rep(65536))",
        "load(function() return ' ' end)",
        &format!("{shared} return t"),
        &format!("{shared} cjson.encode(t)"),
        &format!("{shared} cmsgpack.pack(t)"),
        &format!("{long} table.concat(t)"),
        &format!("{long} redis.call(unpack(t))"),
        &format!("{long} redis.log(0, unpack(t))"),
        &format!("{long} struct.pack(('s'):rep(1000), unpack(t))"),
    ] {
        core.assert_fails(script, "not enough memory");
        assert!(core.catalog.usage().script_vm_bytes < 400_000, "after {script}");
    }
}

#[test]
fn a_long_argument_is_freed_with_its_run() {
    let mut core = Core::new();
    assert_eq!(core.eval_with("return #ARGV[1]", &[&vec![b'x'; 10_000_000]]), ":10000000");
    assert!(core.catalog.usage().script_vm_bytes < 400_000);
}

#[test]
fn garbage_does_not_count_for_long() {
    let mut core = Core::new();
    core.vm.memory_limit = 1 << 20;
    core.eval("collectgarbage('stop') collectgarbage('setpause', 1e6)");
    assert_eq!(core.eval("for i = 1, 1e5 do local t = {i, i .. ''} end return 1"), ":1");
}

#[test]
fn a_library_cannot_grow_call_by_call() {
    let mut core = Core::new();
    core.vm.memory_limit = 1 << 20;
    core.load("local t = {} redis.register_function('f', function() t[#t + 1] = ('x'):rep(1e4) .. #t end)");
    assert!((0..200).any(|_| core.fcall("f").contains("not enough memory")));
    // Its replacement has all the room again.
    core.load("local t = {} redis.register_function('f', function() t[1] = ('x'):rep(2e5) end)");
    assert_eq!(core.fcall("f"), "$-1");
}

#[test]
fn one_retired_library_of_many_gives_its_room_back() {
    let fill = |core: &mut Core, name: &str, count: usize| {
        let body = format!("for i = 1, {count} do t[i] = {{}} end");
        let code =
            format!("local t = {{}} redis.register_function('{name}', function() {body} end)");
        core.load_as(name, &code);
        assert_eq!(core.fcall(name), "$-1", "{name} with {count}");
    };
    let mut core = Core::new();
    core.vm.memory_limit = 4 << 20;
    (0..200).for_each(|number| fill(&mut core, &format!("small{number}"), 1));
    // Every so many changes free the room anyway, so one turn could pass by luck.
    for _ in 0..3 {
        fill(&mut core, "third", 16_000);
        assert!(core.catalog.delete_library(b"third"));
        (0..2).for_each(|_| fill(&mut core, "most", 36_000));
        assert!(core.catalog.delete_library(b"most"));
    }
}

#[test]
fn loops_inside_lua_itself_are_refused() {
    let mut core = Core::new();
    assert_eq!(core.eval("return (''):rep(2^31 - 1)"), "$0");
    core.assert_fails("table.insert({}, -2^31, 1)", "position out of bounds");
}

#[test]
fn a_kill_ends_every_kind_of_loop() {
    on_a_core(|core| {
        let spin = "local function spin() while true do end end";
        for script in [
            "spin()",
            "while true do pcall(spin) end",
            "while true do xpcall(spin, spin) end",
            "xpcall(error, spin) spin()",
            "while true do coroutine.resume(coroutine.create(spin)) end",
            "local function f(n) for i = 1, n > 0 and 2 or 0 do pcall(coroutine.wrap(f), n - 1) end end f(50)",
            "table.sort({1, 2, 3}, spin)",
            "coroutine.resume(coroutine.create(spin)) redis.call('echo', 'too late')",
        ] {
            core.server.kill_at_tick = Some(core.server.ticks + 3);
            core.assert_fails(&format!("{spin} {script}"), "ERR killed");
        }
        assert_eq!(core.server.calls, 0);
    });
}
