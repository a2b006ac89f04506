// ioredis's Cluster, and BullMQ on top of it. test_cluster.py runs this on each kind of cluster.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { Queue, Worker } from "bullmq";
import { Cluster } from "ioredis";

import { range, waitUntil } from "./support.js";

async function connect(t, options = {}) {
  const cluster = new Cluster([process.env.REDIS_URL], options);
  t.after(() => cluster.disconnect());
  await once(cluster, "ready");
  return cluster;
}

test("keys are spread over the nodes, and found again", async (t) => {
  const cluster = await connect(t, { enableAutoPipelining: true });
  const keys = range(300).map((number) => `spread:${number}`);
  await Promise.all(keys.map((key) => cluster.set(key, key)));
  assert.deepEqual(await Promise.all(keys.map((key) => cluster.get(key))), keys);
  const lists = await Promise.all(cluster.nodes("master").map((node) => node.keys("spread:*")));
  assert.ok(lists.length >= 3 && lists.every((list) => list.length > 0));
  assert.deepEqual(lists.flat().sort(), keys.sort());
});

test("transactions and scripts keep to a slot", async (t) => {
  const cluster = await connect(t);
  const replies = await cluster.multi().incr("{cart}:n").sadd("{cart}:items", "a").exec();
  assert.deepEqual(replies.flat(), [null, 1, null, 1]);
  cluster.defineCommand("double", { numberOfKeys: 1, lua: "return redis.call('get', KEYS[1]) * 2" });
  assert.equal(await cluster.double("{cart}:n"), 2);
  await assert.rejects(cluster.mget("foo", "bar"), /CROSSSLOT/);
});

test("a message reaches a listener on any node", async (t) => {
  const [listener, publisher] = [await connect(t), await connect(t)];
  const heard = [];
  listener.on("message", (_, message) => heard.push(message));
  await listener.subscribe("news");
  const nodes = publisher.nodes("master");
  await Promise.all(nodes.map((node) => node.publish("news", "hello")));
  await waitUntil(() => heard.length === nodes.length);
});

test("BullMQ's scripts run a queue under a hash tag", async (t) => {
  const [connection, done] = [await connect(t), []];
  const queue = new Queue("{jobs}", { connection });
  const worker = new Worker("{jobs}", async (job) => done.push(job.data), { connection });
  await queue.addBulk(range(20).map((data) => ({ name: "job", data: { data } })));
  await waitUntil(async () => (await queue.getCompletedCount()) === 20);
  await Promise.all([worker.close(), queue.close()]);
  assert.deepEqual(done.map((job) => job.data), range(20));
});
