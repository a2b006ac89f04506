"""The metrics port and config/monitoring, against Debian's Prometheus and redis_exporter."""

import contextlib
import json
import re
import tempfile
import textwrap
import unittest
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import redis
from manual import examples
from server import (
    DEBIAN,
    HOST,
    ROOT,
    background,
    output_of,
    reserved_port,
    running,
    wait_for_port,
    wait_until,
)

MONITORING = ROOT / "config/monitoring"
PROMETHEUS = DEBIAN / "prometheus/usr/bin/prometheus"
PROMTOOL = DEBIAN / "prometheus/usr/bin/promtool"
EXPORTER = DEBIAN / "prometheus-redis-exporter/usr/bin/prometheus-redis-exporter"

# The exporter's account of itself, figures of other servers, and its misreading of INFO keysizes.
NOT_THE_SERVERS = re.compile(
    r"redis_(exporter_|target_scrape_|last_key_groups_|config_io_threads|db_keys_cached"
    r"|db\d+_distrib)"
)
# Series that stay as they are between two scrapes.
STEADY = re.compile(
    r"redis_(up|instance_info|slave_info|db_keys|db_keys_expiring|keyspace_\w+|memory_max_bytes"
    r"|config_\w+|rdb_\w+|aof_enabled|master_link_up|connected_slaves|errors_total|cluster_\w+)\b"
    r'|redis_(commands|latency)_\w+\{cmd="(set|lpush)"'
)


def fetch(port, path, **query):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{HOST}:{port}{path}?{urllib.parse.urlencode(query)}") as response:
        return response.read().decode()


def samples(page):
    lines = (line.rsplit(" ", 1) for line in page.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, value in lines}


def types(page):
    return dict(re.findall(r"^# TYPE (\S+) (\S+)$", page, re.MULTILINE))


def work(client):
    """A little of everything that has a series."""
    for key in range(20):
        client.set(key, "value", ex=1000)
        client.mget(key, "missing")
    client.eval("for i = 1, 1e6 do end", 0)
    with contextlib.suppress(redis.ResponseError):
        client.lpush(0, "element")


class Monitoring(unittest.TestCase):
    """A primary, its replica and a cluster node, each with a metrics port."""

    @classmethod
    def start(cls, *flags):
        port = cls.enterClassContext(reserved_port())
        server = cls.enterClassContext(running("--metrics-port", port, "--save", "", *flags))
        wait_for_port(server.process, port)
        return server, port

    @classmethod
    def setUpClass(cls):
        flags = ["--maxmemory", "1gb", "--appendonly", "yes", "--repl-diskless-sync-delay", 0]
        flags += ["--latency-monitor-threshold", 1, "--slowlog-log-slower-than", 1]
        cls.primary, primary_port = cls.start(*flags)
        replica, replica_port = cls.start("--replicaof", HOST, cls.primary.port)
        bus_port = cls.enterClassContext(reserved_port())
        node, node_port = cls.start("--cluster-enabled", "yes", "--cluster-port", bus_port)
        cls.pages = {cls.primary.url: primary_port, replica.url: replica_port, node.url: node_port}
        client = cls.primary.client()
        wait_until("it is online", lambda: client.info().get("slave0", {}).get("state") == "online")
        work(client)
        assert client.wait(1, 30_000) == 1

    def page(self, port):
        return wait_until(
            "it is read", lambda: "\nredis_up 1" in (it := fetch(port, "/metrics")) and it
        )

    def test_promtool_passes_the_pages_and_the_rules(self):
        for port in self.pages.values():
            output_of(PROMTOOL, "check", "metrics", input=self.page(port))
        output_of(PROMTOOL, "check", "config", MONITORING / "prometheus.yml")
        output_of(PROMTOOL, "test", "rules", MONITORING / "alerts.test.yml")

    def test_the_page_has_all_that_the_real_exporter_makes_of_the_server(self):
        port = self.enterContext(reserved_port())
        flags = [f"-web.listen-address={HOST}:{port}", "-redis.addr=", "-redis-only-metrics"]
        log = self.enterContext(tempfile.TemporaryFile())
        exporter = background([EXPORTER, *flags, "-include-system-metrics"], stderr=log)
        wait_for_port(self.enterContext(exporter), port)
        for url, own_port in self.pages.items():
            # promtool refuses the exporter's four names that end in _sec.
            theirs = re.sub(r"_sec\b", "_seconds", fetch(port, "/scrape", target=url))
            ours = self.page(own_port)
            self.assertIn('\nredis_exporter_last_scrape_error{err=""} 0\n', theirs)
            our_samples, our_types = samples(ours), types(ours)
            for series, value in samples(theirs).items():
                if NOT_THE_SERVERS.match(series):
                    continue
                with self.subTest(series=series):
                    self.assertTrue(series in our_samples)
                    if STEADY.match(series):
                        self.assertAlmostEqual(our_samples[series], value)
            for name, kind in types(theirs).items():
                contradicts = name.endswith("_total") != (kind == "counter")
                if not NOT_THE_SERVERS.match(name):
                    self.assertEqual(our_types.get(name), "untyped" if contradicts else kind, name)
        log.seek(0)
        self.assertNotIn("level=error", log.read().decode())

    def start_prometheus(self):
        """With the shipped settings, but for their targets and pace, and the manual's renaming."""
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        targets = json.dumps([f"{HOST}:{port}" for port in self.pages.values()])
        settings = (MONITORING / "prometheus.yml").read_text()
        settings = settings.replace('["127.0.0.1:9121"]', targets).replace("15s", "1s")
        renaming = examples("monitoring.md", "yaml")["Differences from the exporter"]
        settings += textwrap.indent(renaming, "    ")
        (directory / "prometheus.yml").write_text(settings)
        (directory / "alerts.yml").symlink_to(MONITORING / "alerts.yml")
        port = self.enterContext(reserved_port())
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
        command = [PROMETHEUS, *flags, f"--web.listen-address={HOST}:{port}"]
        wait_for_port(self.enterContext(background(command, cwd=directory)), port)
        return port

    def test_prometheus_has_data_for_each_query_of_the_dashboard_and_the_alerts(self):
        port, client = self.start_prometheus(), self.primary.client()

        def has_data(query):
            query = query.replace("$instance", ".+").replace("$__rate_interval", "1m")
            try:
                return json.loads(fetch(port, "/api/v1/query", query=query))["data"]["result"]
            except urllib.error.HTTPError as error:
                if error.code != 503:  # It is starting.
                    raise
                return []

        dashboard = json.loads((MONITORING / "dashboard.json").read_text())
        queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        variable = dashboard["templating"]["list"][1]["query"]
        alerts = (MONITORING / "alerts.yml").read_text()
        # An alert has no data while all is well, so ask for each metric that it names.
        queries += re.findall(r"\b(?:redis|slotwise)[_:][\w:]+", alerts + variable)
        self.assertGreater(len(queries), 50)
        for query in [*queries, "redis_rdb_last_bgsave_duration_sec"]:
            wait_until(query, lambda query=query: has_data(query) or work(client))
        self.assertEqual(len(has_data("count by (instance) (redis_up)")), 3)
