import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import Redis from "ioredis";

import { range, urlOf, waitUntil } from "./support.js";

function connect(t, options = {}) {
  const client = new Redis(urlOf(2), options);
  t.after(() => client.disconnect());
  return client;
}

test("automatic pipelines keep their order, and a scan finds every key", async (t) => {
  const client = connect(t, { enableAutoPipelining: true });
  const counts = await Promise.all(
    range(500).map(async (n) => (await Promise.all([client.incr("turn"), client.set(`k:${n}`, n)]))[0]),
  );
  assert.deepEqual(counts, range(500).map((n) => n + 1));
  const found = (await client.scanStream({ match: "k:*", count: 50 }).toArray()).flat();
  assert.equal(new Set(found).size, 500);
});

test("transactions and scripts span shards", async (t) => {
  const [client, rival] = [connect(t), connect(t)];
  const bytes = Buffer.from(range(256));
  const replies = await client.multi().set("a", bytes).lpush("a", 1).rename("a", "b").exec();
  assert.match(replies[1][0].message, /^WRONGTYPE/);
  assert.deepEqual(await client.getBuffer("b"), bytes);
  await client.watch("b");
  await rival.set("b", 5);
  assert.equal(await client.multi().del("b").exec(), null);
  const lua = "return redis.call('INCRBY', KEYS[2], redis.call('GETDEL', KEYS[1]))";
  client.defineCommand("pour", { numberOfKeys: 2, lua });
  assert.equal(await client.pour("b", "c"), 5);
  assert.equal(await client.pour("c", "d"), 5);
});

test("a subscriber that is cut off subscribes again", async (t) => {
  const [client, listener] = [connect(t), connect(t, { connectionName: "listener" })];
  const id = await listener.client("ID");
  await listener.psubscribe("ioredis.*");
  const isBack = new Promise((resolve) => listener.once("ready", resolve));
  assert.equal(await client.client("KILL", "ID", id), 1);
  await isBack;
  const heard = once(listener, "pmessage");
  await waitUntil(() => client.publish("ioredis.news", "hello"));
  assert.deepEqual(await heard, ["ioredis.*", "ioredis.news", "hello"]);
  assert.match(await client.client("LIST", "TYPE", "pubsub"), /name=listener .*lib-name=ioredis/);
});

test("a blocked move is served by a push", async (t) => {
  const [client, worker] = [connect(t), connect(t)];
  const moved = worker.blmove("todo", "doing", "LEFT", "RIGHT", 0);
  await client.rpush("todo", "job");
  assert.equal(await moved, "job");
  assert.deepEqual(await client.lrange("doing", 0, -1), ["job"]);
});
