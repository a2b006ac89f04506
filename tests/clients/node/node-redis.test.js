import assert from "node:assert/strict";
import { test } from "node:test";

import { BasicClientSideCache, WatchError, createClient, createClientPool } from "redis";

import { range, urlOf, waitUntil } from "./support.js";

async function connect(t, options) {
  const client = await createClient({ url: urlOf(3), ...options }).connect();
  t.after(() => client.destroy());
  return client;
}

for (const RESP of [2, 3]) {
  test(`replies become the right values under RESP${RESP}`, async (t) => {
    const client = await connect(t, { RESP });
    await client.flushDb();
    await client.hSet("user", { name: "Ada", visits: 2 });
    assert.deepEqual({ ...(await client.hGetAll("user")) }, { name: "Ada", visits: "2" });
    const scores = [{ value: "a", score: 0.1 }, { value: "b", score: Infinity }];
    await client.zAdd("scores", scores);
    assert.deepEqual(await client.zRangeWithScores("scores", 0, -1), scores);
    assert.deepEqual(await client.bf.mAdd("seen", ["x", "x"]), [true, false]);
    await client.xGroupCreate("orders", "packers", "0", { MKSTREAM: true });
    const id = await client.xAdd("orders", "*", { item: "tea" });
    const [{ messages }] = await client.xReadGroup("packers", "ann", { key: "orders", id: ">" });
    assert.deepEqual([messages[0].id, messages[0].message.item], [id, "tea"]);
    assert.equal((await client.xInfoGroups("orders"))[0].pending, 1);
    assert.equal((await client.clientInfo()).db, 3);
    const keys = [];
    for await (const some of client.scanIterator()) keys.push(...some);
    assert.deepEqual(keys.sort(), ["orders", "scores", "seen", "user"]);
  });

  test(`a pool's optimistic updates all count under RESP${RESP}`, async (t) => {
    const pool = createClientPool({ url: urlOf(3), RESP }, { maximum: 5, acquireTimeout: 0 });
    await pool.connect();
    t.after(() => pool.destroy());
    await pool.mSet({ from: "30", to: "0" });
    const transfer = async (client) => {
      await client.watch(["from", "to"]);
      const [from, to] = (await client.mGet(["from", "to"])).map(Number);
      return client.multi().set("from", from - 1).set("to", to + 1).exec().catch((error) => {
        assert.ok(error instanceof WatchError, error);
        return transfer(client);
      });
    };
    await Promise.all(range(30).map(() => pool.execute(transfer)));
    assert.deepEqual(await pool.mGet(["from", "to"]), ["0", "30"]);
  });
}

test("the client-side cache is used, and invalidated, beside a subscription", async (t) => {
  const cache = new BasicClientSideCache();
  const reader = await connect(t, { RESP: 3, clientSideCache: cache });
  const [writer, heard] = [await connect(t, {}), []];
  await reader.subscribe("node-redis", (message) => heard.push(message));
  await writer.set("price", "1");
  assert.deepEqual([await reader.get("price"), await reader.get("price")], ["1", "1"]);
  assert.equal(cache.stats().hitCount, 1);
  await writer.multi().set("price", "2").publish("node-redis", "changed").exec();
  await waitUntil(async () => (await reader.get("price")) === "2" && heard.length > 0);
  assert.deepEqual(heard, ["changed"]);
});
