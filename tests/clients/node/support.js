// The files of this directory run side by side on one server, each in a database of its own.

import { setTimeout } from "node:timers/promises";

export function urlOf(database) {
  return `${process.env.REDIS_URL}/${database}`;
}

// The runner's own timeout ends a wait that fails.
export async function waitUntil(condition) {
  while (!(await condition())) {
    await setTimeout(10);
  }
}

export function range(count) {
  return [...Array(count).keys()];
}
