// A profile's steps, and their figures at one shape, from the columns that time_payload.py makes.
//
// A step is a layer, a piece of an opened Myelin layer, or the kernels that are in no layer. Each microsecond of
// a run is in exactly one.

import { isKnown } from "../parts/text.js";

const SHARED_TEXTS = ["row", "row_path", "module", "folded_module", "kind", "source", "precision"];

/** A cell of a column that was sent as its distinct values and an index for each cell. */
function decoded(column, place) {
  return column?.values[column.codes[place]] ?? null;
}

/** A step's names. Its `key` stays the same as shapes arrive, and `piece` is null for a whole layer. */
function stepNames(layer, piece) {
  if (!piece) return { key: String(layer.key), piece: null, name: layer.name, label: layer.mark + layer.label };
  if (!layer) return { ...piece, key: "no layer" };
  return { ...piece, key: `${layer.key}:${piece.piece}`, label: layer.mark + piece.label };
}

/** Every step that runs at any of the profile's shapes. `place` is its index in a run's columns. */
export function profileSteps(profile, layerRows) {
  const table = profile.steps;
  return (table?.layer ?? []).map((layer, place) => {
    const step = { place, layer, ...stepNames(layerRows[layer], table.pieces[place]) };
    for (const text of SHARED_TEXTS) step[text] = decoded(table[text], place);
    return step;
  });
}

/** The members of `items` by the key that `keyOf` gives them, in the order in which the keys first come. */
export function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** One shape's run, or null if it has no times. `ms` is by a step's place, and null for one that does not run. */
export function shapeRun(profile, shape, allSteps) {
  const columns = shape?.steps;
  if (!columns) return null;
  const { kernels, kernel_counts: counts } = columns;
  const steps = allSteps.filter((step) => isKnown(counts[step.place]));
  const ms = allSteps.map(() => null);
  const firstKernels = [];
  let kernelCount = 0;
  for (const { place, layer } of steps) {
    firstKernels[place] = kernelCount;
    ms[place] = columns.basis.name === "kernels" ? 0 : shape.times[layer];
    for (let index = 0; index < counts[place]; index += 1) ms[place] += kernels.ms[kernelCount + index];
    kernelCount += counts[place];
  }
  const noOwnFlops = new Set(columns.no_own_flops);
  let byLayer = null;

  function kernelAt(index) {
    const [name, grid, block, registers, stream] = decoded(kernels.launches, index);
    return { name: profile.steps.kernel_names[name], ms: kernels.ms[index], grid, block, registers, stream };
  }

  return {
    steps,
    ms,
    kernelCount,
    totalMs: shape.times_sum_ms,
    basis: columns.basis,
    coverage: columns.coverage,
    defaultGrouping: columns.default_grouping,
    whyUnplaced: columns.why_unplaced,

    workOf: ({ place }) => ({
      time_ms: ms[place],
      flops: columns.flops?.[place] ?? null,
      traffic_bytes: columns.traffic_bytes?.[place] ?? null,
      floor_ms: columns.floor_ms?.[place] ?? null,
      bound: decoded(columns.bound, place),
    }),

    /** The FLOPs to show for one step alone. A kernel that computes, but names no node, has none. */
    ownFlops({ place }) {
      return noOwnFlops.has(place) ? null : (columns.flops?.[place] ?? null);
    },

    kernelsOf: ({ place }) =>
      Array.from({ length: counts[place] }, (_, index) => kernelAt(firstKernels[place] + index)),

    stepsOfLayer(layer) {
      byLayer ??= groupedBy(steps, (step) => step.layer);
      return byLayer.get(layer) ?? [];
    },
  };
}
