//! Which scripts and libraries are shown to touch only their keys.

use slotwise_script::{Directory, Profile};

use crate::harness::{Core, on_a_core};

fn keys_only(core: &mut Core, source: &str) -> bool {
    let sha = core.vm.load_script(source.as_bytes()).expect(source);
    Directory::new(core.catalog.clone()).script(&sha).unwrap().keys_only
}

fn profile(code: &str) -> Profile {
    let mut core = Core::new();
    core.load(code);
    Directory::new(core.catalog).function(b"f").unwrap()
}

#[test]
fn locks_and_limiters_qualify() {
    let mut core = Core::new();
    for source in [
        "return 1",
        "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) else return 0 end",
        "#!lua flags=no-writes\nreturn redis.pcall(\"get\", KEYS[#KEYS])",
        "local key = KEYS[1]\r\nlocal limit, now = tonumber(ARGV[1]), tonumber(ARGV[2]) -- a window\r\n\
         redis.call('zremrangebyscore', key, 0, now - 1000)
         if redis.call('zcard', key) >= limit then return redis.error_reply('LIMITED') end
         redis.call('zadd', key, now, now .. '-' .. math.random())
         return redis.call('pexpire', key, 1000)",
        "local call, keys = redis.call, KEYS local function get() return call('get', keys[1]) end return get()",
        "for _, key in ipairs(KEYS) do redis.call('incr', key) end",
        "for i = 1, #KEYS do local key = KEYS[i] or KEYS[1] redis.call('incr', (key)) end",
        "redis.replicate_commands() return redis.call('del', unpack(KEYS))",
        "local key = KEYS[1] if ARGV[1] then key = KEYS[2] end redis.call('hset', key, unpack(ARGV))",
        "local key = KEYS[1] do local key = 'other' end return redis.call('get', key)",
    ] {
        assert!(keys_only(&mut core, source), "{source}");
    }
}

#[test]
fn every_way_to_another_key_is_seen() {
    let mut core = Core::new();
    let get = "redis.call('get', key)";
    for source in [
        "redis.call('get', 'other')",
        "redis.call('get', KEYS[1] .. ':x')",
        "redis.call('get', ARGV[1])",
        "redis.call(ARGV[1], KEYS[1])",
        "redis.call('del', KEYS[1], unpack(ARGV))",
        "redis.call('\\100el', KEYS[1], 'other')",
        "redis.call('get', KEYS[2] or 'other')",
        "KEYS[1] = 'other' redis.call('get', KEYS[1])",
        "local k = KEYS k[1] = 'other' redis.call('get', KEYS[1])",
        "local t = {KEYS} t[1][1] = 'other' redis.call('get', KEYS[1])",
        "local t t = KEYS t[1] = 'other' redis.call('get', KEYS[1])",
        "table.insert(KEYS, 'other') redis.call('get', KEYS[1])",
        "setmetatable(KEYS, {__index = ARGV}) redis.call('get', KEYS[1])",
        "local _, k = pairs(KEYS) k[1] = 'other' redis.call('get', KEYS[1])",
        "local _ = setmetatable({}, {__add = function(_, k) k[1] = 'x' end}) + KEYS redis.call('get', KEYS[1])",
        "local KEYS = ARGV redis.call('get', KEYS[1])",
        "local function f(KEYS) redis.call('get', KEYS[1]) end f(ARGV)",
        "local unpack = function() return 'other' end redis.call('del', unpack(KEYS))",
        "local arg = KEYS local function f(...) redis.call('get', arg[1]) end f('other')",
        "local self, t = KEYS, {'other'} function t:f() redis.call('get', self[1]) end t:f()",
        "pcall(redis.call, 'get', 'other')",
        "redis['call']('get', 'other')",
        "local r = redis r.call('get', 'other')",
        "local f = nil or redis.call f('get', 'other')",
        "for _, f in pairs(redis) do pcall(f, 'get', 'other') end",
        "for _ in redis.call, 'get', 'other' do end",
        "_G.redis.call('get', 'other')",
        "loadstring(ARGV[1])()",
        "redis.call 'flushall'",
        "-- hidden\rredis.call('get', 'other')",
        &format!("local key = KEYS[1] for i = 1, 2 do {get} key = 'other' end"),
        &format!("local key = KEYS[1] local function f() key = 'other' end f() {get}"),
        &format!("local key = KEYS[1] for _, key in ipairs(ARGV) do {get} end"),
        &format!("for key in ipairs(KEYS) do {get} end"),
        &format!("local key = KEYS[1] repeat local key = 'other' until {get}"),
        &format!("local _, key = KEYS[1], 'other' {get}"),
    ] {
        assert!(!keys_only(&mut core, source), "{source}");
    }
}

#[test]
fn what_is_too_deep_to_parse_is_not_vouched_for() {
    on_a_core(|core| {
        let nested = |depth| format!("return {}1{}", "{(".repeat(depth), ")}".repeat(depth));
        assert!(keys_only(core, &nested(32)));
        assert!(keys_only(
            core,
            &format!("{}{}", "local function f() ".repeat(60), "end ".repeat(60))
        ));
        assert!(!keys_only(core, &nested(90)));
        assert!(!keys_only(core, &format!("return 1{}", "+1".repeat(20_000))));
    });
}

#[test]
fn a_callback_is_given_the_keys() {
    let body = "(keys, args) return redis.call('incr', keys[1]) + STEP end";
    for (code, expected) in [
        (format!("redis.register_function('f', function{body})"), true),
        (
            format!("redis.register_function{{function_name = 'f', callback = function{body}}}"),
            true,
        ),
        (format!("local function f{body} redis.register_function('f', f)"), true),
        (
            format!(
                "local function f{body} redis.register_function('f', f)
                 redis.register_function('g', function(_, args) f(args) end)"
            ),
            false,
        ),
    ] {
        let profile = profile(&format!("local STEP = 2 * 3 {code}"));
        assert_eq!((profile.keys_only, profile.stateful), (expected, false), "{code}");
    }
}

#[test]
fn every_way_to_keep_state_is_seen() {
    for code in [
        "local n = 0 redis.register_function('f', function() n = n + 1 end)",
        "local t = {} redis.register_function('f', function() t.x = 1 end)",
        "local t = {} local u = t or t redis.register_function('f', function() table.insert(u, 1) end)",
        "local function make() local n = 0 return function() n = n + 1 end end
         redis.register_function('f', make())",
        "local function make() local t = {} return function() t.x = 1 end end
         for f in make do redis.register_function('f', f) break end",
    ] {
        let profile = profile(code);
        assert!(profile.stateful && !profile.keys_only, "{code}");
    }
}
