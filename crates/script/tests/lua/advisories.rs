//! One test for each kind of fault in Redis's Lua advisories, which `docs/scripting.md` lists.

use crate::harness::{Core, on_a_core};

const READ_ONLY: &str = "Attempt to modify a readonly table";

/// CVE-2015-4335.
#[test]
fn bytecode_does_not_load() {
    let mut core = Core::new();
    let dump = "local code = string.dump(function() return 1 end)";
    for load in ["loadstring(code)", "load(function() local c = code code = nil return c end)"] {
        core.assert_fails(&format!("{dump} assert({load})"), "unexpected symbol near 'char(27)'");
    }
    core.assert_fails("\x1bLuaQ", "unexpected symbol near 'char(27)'");
}

/// CVE-2022-0543, CVE-2024-46981 and CVE-2025-46818.
#[test]
fn nothing_reaches_files_environments_or_finalizers() {
    let mut core = Core::new();
    let names = "package require module io debug dofile loadfile print getfenv setfenv newproxy";
    for name in names.split(' ') {
        core.assert_fails(&format!("return {name}"), "nonexistent global variable");
    }
    assert_eq!(core.eval("return {next(os), next(os, 'clock') == nil}"), "*2 $5 clock :1");
}

/// CVE-2022-24735, CVE-2022-24736 and CVE-2025-46818.
#[test]
fn no_script_changes_what_the_next_one_sees() {
    let mut core = Core::new();
    let shared = "_G redis string table math os coroutine bit struct cjson cmsgpack \
                  getmetatable('') getmetatable('').__index getmetatable(_G) select(2,pairs(redis))";
    for table in shared.split_whitespace() {
        for write in ["t.x = 1", "rawset(t, 'x', 1)", "setmetatable(t, {})", "table.insert(t, 1)"] {
            core.assert_fails(&format!("local t = {table} {write}"), READ_ONLY);
        }
    }
    core.assert_fails("redis = nil", READ_ONLY);
    core.assert_fails("loadstring('x = 1')()", READ_ONLY);
    core.assert_fails("coroutine.wrap(function() string.rep = nil end)()", READ_ONLY);
    core.assert_fails("setmetatable('', {})", "table expected");

    let everything_reachable = "
        local seen, writable = {[KEYS] = true, [ARGV] = true}, 0
        local function visit(t)
            if type(t) ~= 'table' or seen[t] then return end
            seen[t] = true
            if pcall(rawset, t, 'x', 1) then writable = writable + 1 end
            visit(getmetatable(t))
            for _, member in pairs(t) do visit(member) end
        end
        cjson.decode_array_with_array_mt(true)
        visit(_G) visit(getmetatable('')) visit(getmetatable(cjson.decode('[]')))
        return {writable, seen[cjson]}";
    assert_eq!(core.eval(everything_reachable), "*2 :0 :1");
}

/// CVE-2025-49844: the chunk's name was freed while the parser still used it.
#[test]
fn a_chunk_name_survives_collection() {
    let script = "
        collectgarbage('setpause', 0) collectgarbage('setstepmul', 0) collectgarbage()
        local pieces = {'local a, b = \"x\", \"y\" ', 'error(a .. b)'}
        local chunk = load(function() collectgarbage() return table.remove(pieces, 1) end)
        return select(2, pcall(chunk))";
    assert_eq!(Core::new().eval(script), "$12 (load):1: xy");
}

/// CVE-2025-46817.
#[test]
fn unpack_checks_its_range() {
    let mut core = Core::new();
    for range in ["0, 2147483647", "-2147483648, 2147483647", "-2, 2147483647", "1, 8001"] {
        core.assert_fails(&format!("return unpack({{1}}, {range})"), "too many results to unpack");
    }
    for end in ["2147483647", "-2147483648"] {
        assert_eq!(
            core.eval(&format!("return {{unpack({{[{end}] = 7}}, {end}, {end})}}")),
            "*1 :7"
        );
    }
}

/// CVE-2025-46819: it takes a gigabyte of `=` to overflow the lexer.
#[test]
fn a_huge_source_is_not_compiled() {
    let mut core = Core::new();
    core.vm.memory_limit = usize::MAX;
    let source = [b"return [", &vec![b'='; 64 << 20][..], b"["].concat();
    let reply = core.eval_with("return select(2, loadstring(ARGV[1], 'x'))", &[&source]);
    assert!(reply.contains("source is longer than"), "{reply}");
}

/// CVE-2024-31449.
#[test]
fn tohex_takes_any_width() {
    assert_eq!(Core::new().eval("return bit.tohex(65535, -2147483648)"), "$8 0000FFFF");
}

/// CVE-2015-8080, CVE-2018-11219 and CVE-2020-14147.
#[test]
fn struct_checks_sizes_and_offsets() {
    let mut core = Core::new();
    core.assert_fails("struct.pack('>I2147483648', 1)", "integral size overflow");
    core.assert_fails("struct.pack('i33', 1)", "larger than limit");
    core.assert_fails("struct.pack('!1073741824 c2147483647', 'a')", "string too short");
    for call in ["'bc0', '\\255a'", "'b', 'a', -1", "'b', 'a', 2^53", "'!8 d', 'a', -2"] {
        core.assert_fails(&format!("struct.unpack({call})"), "data string too short");
    }
    core.assert_fails("struct.unpack(('b'):rep(9000), ('a'):rep(9000))", "too many results");
}

/// CVE-2018-11218 and CVE-2022-24834.
#[test]
fn cmsgpack_and_cjson_check_counts_and_lengths() {
    let mut core = Core::new();
    let many = "local t = {} for i = 1, 7990 do t[i] = {i} end return #cmsgpack.pack(unpack(t))";
    assert_eq!(core.eval(many), ":31578");
    core.assert_fails("cmsgpack.unpack(('\\1'):rep(9000))", "too many return values");
    for marker in [219, 221, 223] {
        let script = format!("cmsgpack.unpack('\\{marker}\\255\\255\\255\\255')");
        core.assert_fails(&script, "Missing bytes");
    }
    core.vm.memory_limit = 1 << 20;
    core.assert_fails("cjson.encode_sparse_array(false, 0) cjson.encode({[2^31] = 1})", "memory");
}

/// CVE-2014-5461: a call with fewer arguments than a vararg function has parameters.
#[test]
fn many_parameters_fit_on_the_stack() {
    let parameters: String = (0..190).map(|number| format!("p{number}, ")).collect();
    let script = format!(
        "local function f({parameters} ...) return p189 == nil end return coroutine.wrap(f)()"
    );
    assert_eq!(Core::new().eval(&script), ":1");
}

/// CVE-2021-32626.
#[test]
fn a_full_stack_is_an_error() {
    on_a_core(|core| {
        core.assert_fails("local t = {} t[1] = t return t", "reached lua stack limit");
        core.assert_fails("local t = {} t.map = {[t] = t} return t", "reached lua stack limit");
        let crowded =
            "local t = {} for i = 1, 7997 do t[i] = i end return redis.pcall('echo', unpack(t))";
        assert_eq!(core.eval(crowded), "$1 1");
    });
}

#[test]
fn decoders_survive_any_bytes() {
    let mut core = Core::new();
    let mut random = fastrand::Rng::with_seed(4);
    let script = "pcall(cjson.decode, ARGV[1]) pcall(cmsgpack.unpack, ARGV[2])
        pcall(struct.unpack, ARGV[3], ARGV[2]) pcall(struct.pack, ARGV[3], -1, 'abc', 2^70) return 1";
    for _ in 0..5000 {
        let mut text = |alphabet: &[u8]| -> Vec<u8> {
            (0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
        };
        let json = text(b"[]{}\"\\ud80:,-+.e1xnaif \0");
        let packed = text(b"\x00\x01\x81\x92\xa1\xc0\xca\xcb\xcf\xd3\xd9\xdb\xdc\xdf\xff");
        let format = text(b"bHlTiIfdxcs<>! 0139");
        assert_eq!(core.eval_with(script, &[&json, &packed, &format]), ":1");
    }
}
