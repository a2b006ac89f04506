import assert from "node:assert/strict";
import { test } from "node:test";

import { FlowProducer, Queue, QueueEvents, UnrecoverableError, Worker } from "bullmq";
import Redis from "ioredis";

import { range, urlOf, waitUntil } from "./support.js";

// Gives the test a queue of its own name, and closes all that it opens.
async function open(t) {
  const connection = new Redis(urlOf(1), { maxRetriesPerRequest: null });
  const [opened, errors] = [[], []];
  const make = (Kind, ...words) => {
    const made = new Kind(...words.slice(0, -1), { connection, ...words.at(-1) });
    made.on("error", (error) => errors.push(error));
    opened.push(made);
    return made;
  };
  t.after(async () => {
    await Promise.all(opened.map((made) => made.close()));
    connection.disconnect();
    assert.deepEqual(errors, []);
  });
  const events = make(QueueEvents, t.name, { lastEventId: "0" });
  await events.waitUntilReady();
  const work = (processor, options = {}) => make(Worker, t.name, processor, options);
  return { queue: make(Queue, t.name, {}), events, work, make };
}

test("competing workers run each job once", async (t) => {
  const { queue, work } = await open(t);
  const seen = [];
  range(3).forEach(() => work(async (job) => seen.push(job.data.n), { concurrency: 4 }));
  await queue.addBulk(range(200).map((n) => ({ name: "count", data: { n } })));
  await waitUntil(async () => (await queue.getCompletedCount()) === 200);
  assert.deepEqual(seen.sort((a, b) => a - b), range(200));
  await queue.obliterate();
  assert.equal(await queue.getJobCountByTypes(), 0);
});

test("delays and priorities decide the order", async (t) => {
  const { queue, events, work } = await open(t);
  const order = [];
  const never = await queue.add("promoted", {}, { delay: 3_600_000 });
  await queue.add("low", {}, { priority: 9 });
  const high = await queue.add("high", {}, { priority: 1 });
  work(async (job) => order.push(job.name));
  await high.waitUntilFinished(events);
  const late = await queue.add("late", {}, { delay: 300 });
  await late.waitUntilFinished(events);
  assert.ok((await queue.getJob(late.id)).processedOn >= late.timestamp + 300);
  await never.promote();
  await never.waitUntilFinished(events);
  assert.deepEqual(order, ["high", "low", "late", "promoted"]);
});

test("a job is retried until it works or must not be", async (t) => {
  const { queue, events, work } = await open(t);
  work(async (job) => {
    await job.log(`try ${job.attemptsMade}`);
    if (job.name === "hopeless") throw new UnrecoverableError("give up");
    if (job.attemptsMade < 2) throw new Error("not yet");
    return { price: 0.1 + 0.2, name: "é\u{1f600}" };
  });
  const options = { attempts: 5, backoff: { type: "exponential", delay: 20 } };
  const flaky = await queue.add("flaky", {}, options);
  assert.deepEqual(await flaky.waitUntilFinished(events), { price: 0.1 + 0.2, name: "é\u{1f600}" });
  assert.deepEqual((await queue.getJobLogs(flaky.id)).logs, ["try 0", "try 1", "try 2"]);
  const hopeless = await queue.add("hopeless", {}, options);
  await assert.rejects(hopeless.waitUntilFinished(events), /give up/);
  assert.equal((await queue.getJob(hopeless.id)).attemptsMade, 1);
});

test("a flow gathers results from another queue", async (t) => {
  const { events, work, make } = await open(t);
  make(Worker, "leaves", async (job) => job.data.n ** 2, {});
  work(async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b));
  const leaf = (n) => ({ name: "square", queueName: "leaves", data: { n } });
  const sum = (children) => ({ name: "sum", queueName: t.name, children });
  const { job } = await make(FlowProducer, {}).add(sum([sum([leaf(1), leaf(2)]), leaf(3)]));
  assert.equal(await job.waitUntilFinished(events), 14);
});

test("a scheduler repeats under a rate limit and duplicates are dropped", async (t) => {
  const { queue, work } = await open(t);
  for (const n of range(3)) await queue.add("once", { n }, { deduplication: { id: "same" } });
  const names = [];
  work(async (job) => names.push(job.name), { limiter: { max: 2, duration: 100 } });
  await queue.upsertJobScheduler("tick", { every: 50, limit: 3 });
  await waitUntil(async () => (await queue.getCompletedCount()) === 4);
  assert.deepEqual(names.sort(), ["once", "tick", "tick", "tick"]);
  assert.equal(await queue.getWorkersCount(), 1);
});

test("the job of a dead worker goes to another", async (t) => {
  const { queue, events, work } = await open(t);
  const job = await queue.add("orphan", {});
  const dead = work(null, { lockDuration: 50, skipStalledCheck: true });
  assert.equal((await dead.getNextJob("token")).id, job.id);
  work(async () => "rescued", { stalledInterval: 100 });
  assert.equal(await job.waitUntilFinished(events), "rescued");
});
