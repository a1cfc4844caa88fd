// The figures of several steps together, by the rules of analysis/breakdown/totals.py.

import { isKnown } from "./text.js";

const UNKNOWN = {
  flops: null,
  traffic_bytes: null,
  floor_ms: null,
  bound: null,
  efficiency: null,
  counted_share: null,
};

function sumOf(works, key) {
  return works.reduce((sum, work) => sum + work[key], 0);
}

/** `part` as a share of `whole`, or null if that is nothing. */
export function shareOf(part, whole) {
  return whole > 0 ? part / whole : null;
}

/** The key whose weights sum to most, given pairs of a key and a weight. Null if there are none. */
export function heaviest(pairs) {
  const sums = new Map();
  for (const [key, weight] of pairs) sums.set(key, (sums.get(key) ?? 0) + weight);
  let found = null;
  for (const [key, sum] of sums) {
    if (!found || sum > found.sum) found = { key, sum };
  }
  return found?.key ?? null;
}

/** Add up steps that run in `run`. If the FLOPs of one are not known, nor is the work or the floor of all. */
export function totalsOf(run, steps) {
  const works = steps.map(run.workOf);
  const totals = { ...UNKNOWN, time_ms: sumOf(works, "time_ms") };
  if (works.some((work) => !isKnown(work.flops))) return totals;
  totals.flops = sumOf(works, "flops");

  // A copy of unknown size, which TensorRT added, is only left out.
  const working = works.filter((work) => work.flops > 0 || isKnown(work.traffic_bytes));
  const workingMs = sumOf(working, "time_ms");
  if (working.some((work) => !isKnown(work.traffic_bytes))) return totals;
  if (totals.time_ms > 0 && !(workingMs > 0)) return totals;
  totals.traffic_bytes = sumOf(working, "traffic_bytes");

  if (working.some((work) => !isKnown(work.floor_ms))) return totals;
  totals.floor_ms = sumOf(working, "floor_ms");
  totals.bound = heaviest(working.map((work) => [work.bound, work.floor_ms]));
  totals.efficiency = shareOf(totals.floor_ms, workingMs);
  totals.counted_share = shareOf(workingMs, totals.time_ms);
  return totals;
}
