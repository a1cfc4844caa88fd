// A layer's time, work, floor and place in the model, at the picked shape.

import { shareOf, totalsOf } from "../parts/totals.js";

/** The figures of one step, or of all the pieces of a Myelin layer, which lie in many modules. */
export function figuresOf(view, steps) {
  if (steps.length === 0) return {};
  let figures = null;
  if (steps.length === 1) {
    const [step] = steps;
    figures = { ...view.run.workOf(step), flops: view.run.ownFlops(step), module: step.module, source: step.source };
    if (figures.floor_ms !== null) figures.efficiency = shareOf(figures.floor_ms, figures.time_ms);
  } else {
    figures = totalsOf(view.run, steps);
  }
  if (view.isTraced) figures.kernel_ms = figures.time_ms;
  return figures;
}

export function layerFigures(view, layer) {
  return figuresOf(view, view.run?.stepsOfLayer(layer.key) ?? []);
}
