"""The settings file of Debian's Redis."""

import re

from installed import DEBIAN, PROGRAM, Trial


class DebiansFile(Trial):
    def test_it_starts_the_server_with_only_its_paths_changed(self):
        stock = (DEBIAN / "redis-server/etc/redis/redis.conf").read_text()
        paths = r"(?m)^(pidfile|logfile|dir) /\S*/redis\b(?=/|$)"
        moved, count = re.subn(paths, rf"\1 {self.home}", stock)
        self.assertEqual(count, 3)
        (self.home / "redis.conf").write_text(moved)
        self.assertIn("is valid", self.output(PROGRAM, "--check-config", "redis.conf"))

        # The file says `daemonize yes`, so this returns.
        self.addCleanup(self.call, "SHUTDOWN", "NOSAVE", "NOW")
        self.output(PROGRAM, "redis.conf", "--port", self.port)
        pidfile = self.home / "redis-server.pid"
        self.wait_until("it answers", lambda: self.call("PING") == "PONG")
        self.assertIn(f"process_id:{pidfile.read_text()}", self.call("INFO", "server"))
        self.assert_serves_the_benchmark()
        self.call("SHUTDOWN")
        self.wait_until("it has stopped", lambda: not pidfile.exists())
        self.assertIn("Ready to accept", (self.home / "redis-server.log").read_text())
        self.assertTrue((self.home / "dump.rdb").exists())
