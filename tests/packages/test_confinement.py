"""The systemd unit and the seccomp profile allow what the server does."""

import json
import re
import urllib.request

from installed import CONFIG, PATIENCE, PROGRAM, TOOLS, Trial, debian_tool

ANALYZE = debian_tool("systemd-analyze")


class Confinement(Trial):
    def test_the_unit_is_sound_and_hardened(self):
        unit = self.home / "slotwise.service"
        text = (CONFIG / unit.name).read_text()
        unit.write_text(text.replace("/usr/bin/slotwise", str(PROGRAM)))
        verdict = self.attempt(*ANALYZE, "verify", "--man=no", "--recursive-errors=no", unit)
        self.assertEqual(verdict.returncode, 0, verdict.stderr)
        self.assertNotIn(unit.name, verdict.stderr)
        # The exposure, from 0 to 100.
        self.output(*ANALYZE, "security", "--offline=yes", "--threshold=20", unit)

    def test_each_system_call_of_a_busy_life_is_allowed(self):
        used = self.trace()
        self.assertLessEqual({"io_uring_enter", "sched_setaffinity", "connect"}, used)
        self.assertEqual(used - self.allowed_by_the_unit(), set())
        rules = json.loads((CONFIG / "seccomp.json").read_text())["syscalls"]
        allowed = {name for rule in rules for name in rule["names"]}
        # The profile makes clone3 look missing, and the C library then uses clone.
        self.assertEqual(used - allowed - {"clone3"}, set())

    def trace(self):
        metrics, tls = self.reserve_port(), self.reserve_port()
        request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout own.key -out own.crt"
        self.output("openssl", *request.split())
        (self.home / "users.acl").touch()
        (self.home / "slotwise.conf").write_text(
            f"port {self.port}\nmetrics-port {metrics}\ntls-port {tls}\nunixsocket socket\n"
            "tls-cert-file own.crt\ntls-key-file own.key\ntls-ca-cert-file own.crt\n"
            "unixsocketperm 700\nappendonly yes\naclfile users.acl\nlogfile log\npidfile pid\n"
            "repl-diskless-sync-delay 0\n"
        )
        strace = [*debian_tool("strace"), "-f", "-qq", "-c", "-U", "name", "-o", "trace"]
        server = self.start(*strace, PROGRAM, "slotwise.conf")
        self.assert_serves_the_benchmark()
        for command in ["CONFIG REWRITE", "ACL SAVE", "SAVE", "MEMORY PURGE", "FLUSHALL ASYNC"]:
            self.wait_until(command, lambda words=command: self.call(*words.split()) == "OK")
        self.assertIn("ewrit", self.call("BGREWRITEAOF"))
        self.assertEqual(self.call("EVAL", "return 1", "0"), "1")
        self.output(TOOLS / "redis-cli", "-p", self.port, "--rdb", "copy.rdb")
        secure = ["--tls", "--cacert", "own.crt", "--cert", "own.crt", "--key", "own.key"]
        self.assertEqual(self.output(TOOLS / "redis-cli", "-p", tls, *secure, "PING"), "PONG\n")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"http://127.0.0.1:{metrics}/metrics", timeout=PATIENCE).close()
        self.call("REPLICAOF", "localhost", self.reserve_port())
        self.wait_until("it has dialled", lambda: "refused" in (self.home / "log").read_text())
        self.call("SHUTDOWN")
        self.assertEqual(server.wait(PATIENCE), 0)
        return set(re.findall(r"\w+", (self.home / "trace").read_text())) - {"syscall", "total"}

    def allowed_by_the_unit(self):
        listing = re.sub(r"#.*", "", self.output(*ANALYZE, "syscall-filter"))
        blocks = [block.split() for block in re.split(r"(?m)^(?=@)", listing)]
        groups = {block[0]: block[1:] for block in blocks if block}

        def expand(names):
            return {call for n in names for call in (expand(groups[n]) if n in groups else [n])}

        allowed = set()
        unit = (CONFIG / "slotwise.service").read_text()
        for denies, names in re.findall(r"(?m)^SystemCallFilter=(~?)(.*)", unit):
            calls = expand(names.split())
            allowed = allowed - calls if denies else allowed | calls
        return allowed
