// The tensors on the report's graph, coloured by error or range. A folded module shows its worst tensor.

import { createGraph } from "../../../../views/sections/js/graph/graph.js";
import { heatPaint } from "../../../../views/sections/js/graph/paths.js";
import { BLUE } from "../../../../views/sections/js/parts/colours.js";
import { box } from "../../../../views/sections/js/parts/dom.js";
import { isKnown, whole } from "../../../../views/sections/js/parts/text.js";
import { fractionAlong, magnitude, NONFINITE_COLOUR, plainError, plottedMax } from "./figures.js";

const NONFINITE_PAINT = { colour: NONFINITE_COLOUR, tint: 0.45, length: 1, isHeat: true };
const KEPT_PAINT = { colour: BLUE, tint: 0.3, length: 1 };
const MOST_CAUSES_IN_TIP = 3;

/** The largest `figureOf` any of the tensors, or null if none is known. */
function largest(tensors, figureOf) {
  const known = tensors.map(figureOf).filter(isKnown);
  if (known.length === 0) return null;
  return known.reduce((a, b) => Math.max(a, b));
}

/** A blocker that has no box of its own counts for its module alone. */
function blockersOf(tensors, isModule) {
  return tensors.flatMap((tensor) => tensor.blockers).filter((blocker) => isModule || blocker.is_own);
}

/** What the boxes can be coloured by. Errors take the last four powers of ten up to 1, so that harm stands out. */
function modesOf(view) {
  const errors = { low: 1e-4, high: 1 };
  const ranges = { low: 1, high: view.range_scale.limits[0]?.[0] ?? Math.max(view.range_scale.high, 10) };
  const errorTitle = `Predicted error in ${view.precision}`;
  const modes = [
    { name: "error", text: "Error", title: errorTitle, scale: errors, figureOf: plainError },
    {
      name: "mended",
      text: "Mended",
      title: "Predicted error with the cure",
      scale: errors,
      figureOf: (tensor) => tensor.mended_rel_error,
    },
    { name: "range", text: "Range", title: "Largest magnitude", scale: ranges, figureOf: plottedMax },
    { name: "kept", text: "Kept", title: "With the cure", figureOf: (tensor) => (tensor.kept ? 1 : null) },
  ];
  const sensitivityOf = (tensor) => tensor.sensitivity;
  const highest = largest(view.tensors, sensitivityOf);
  if (highest > 0) {
    const title = "The outputs' error with only this node quantized";
    const scale = { low: highest / 30, high: highest };
    modes.push({ name: "sensitivity", text: "Sensitivity", title, scale, figureOf: sensitivityOf });
  }
  return modes;
}

/** sections/js/graph/engine_colouring.js says what each member is for. */
function createTensorColouring(view, model) {
  const modes = modesOf(view);
  let mode = modes[0];
  const tensorsOf = (boxes) => boxes.filter((one) => one.isLayer).map((one) => view.tensors[one.id]);
  for (const one of [...model.allBoxes, ...model.modules]) {
    one.held = tensorsOf(one.layers ?? [one]);
    one.figures = Object.fromEntries(modes.map(({ name, figureOf }) => [name, largest(one.held, figureOf)]));
    one.hasCause = one.held.some((tensor) => tensor.causes.length > 0);
    one.hasBlocker = blockersOf(one.held, one.isModule).length > 0;
  }
  for (const layer of model.layers) layer.onnx = view.tensors[layer.id].name;

  function facts(boxes) {
    const tensors = tensorsOf(boxes);
    if (tensors.length === 0) return [];
    const isOne = tensors.length === 1;
    const text = (figureOf) => {
      const figure = largest(tensors, figureOf);
      return figure === null ? "" : magnitude(figure);
    };
    const causes = tensors.flatMap((tensor) => tensor.causes).sort((a, b) => a.number - b.number);
    const kept = tensors.filter((tensor) => tensor.kept).length;
    const [blocker, ...otherBlockers] = blockersOf(tensors, !isOne);
    const more = otherBlockers.length > 0 ? ` and ${whole(otherBlockers.length)} more` : "";
    return [
      ["Stops the build", blocker !== undefined && `${blocker.text}${more}`],
      [isOne ? "Error" : "Worst error", text(plainError)],
      ["Mended", text((tensor) => tensor.mended_rel_error)],
      ["Sensitivity", text((tensor) => tensor.sensitivity)],
      ["Largest", text(plottedMax)],
      ["Mask", isOne && tensors[0].is_mask && "Its huge negative values do no harm"],
      ["RMS", isOne && text((tensor) => tensor.rms)],
      ["Kept in FP32", kept > 0 && (isOne ? "yes" : whole(kept))],
      ...causes.slice(0, MOST_CAUSES_IN_TIP).map((cause) => [`Cause ${cause.number}`, cause.evidence]),
    ];
  }

  function paint(one) {
    const figure = one.figures[mode.name];
    if (one.isOpen || figure === null) return null;
    if (mode.name === "kept") return KEPT_PAINT;
    if (figure === Infinity) return NONFINITE_PAINT;
    return heatPaint(fractionAlong(mode.scale, figure));
  }

  function figure(one) {
    if (mode.name !== "kept") return magnitude(one.figures[mode.name]);
    const kept = one.held.filter((tensor) => tensor.kept).length;
    if (kept === 0) return "";
    return one.isModule ? `${whole(kept)} in FP32` : "FP32";
  }

  function legend() {
    const flagged = [view.causes.length > 0 && "a cause", view.blockers.length > 0 && "a blocker"];
    const flag = flagged.filter(Boolean).join(" or ");
    if (mode.name === "kept") {
      return { title: mode.title, keys: [["kept in FP32", BLUE]], unknown: "not kept", flag };
    }
    const keys = [];
    if (model.tinted.some((one) => paint(one) === NONFINITE_PAINT)) keys.push(["NaN or Inf", NONFINITE_PAINT.colour]);
    const scale = [`≤ ${magnitude(mode.scale.low)}`, `≥ ${magnitude(mode.scale.high)}`];
    return { title: `${mode.title} (a module's worst)`, scale, keys, unknown: "not known", flag };
  }

  const isAnyKnown = (name) => model.layers.some((layer) => layer.figures[name] !== null);
  return {
    noun: "tensor",
    whole: "model",
    modes: modes.map(({ name, text }) => ({ name, text, isKnown: () => isAnyKnown(name) })),
    mode: () => mode.name,
    choose(name) {
      mode = modes.find((other) => other.name === name);
    },
    shortcut: {
      text: "Cause",
      label: "Go to the first cause",
      box: () => model.layers[view.causes[0]?.tensor] ?? null,
    },
    isFlagged: (one) => one.hasCause || one.hasBlocker,
    paint,
    figure,
    facts,
    legend,
  };
}

export function mountGraph(view, root) {
  const holder = box("tl-graph-holder");
  root.append(holder);
  const createColouring = (model) => createTensorColouring(view, model);
  const graph = createGraph(holder, view.graph, { onSelect: view.pick, createColouring });
  return { draw: () => graph.select(view.picked), destroy: graph.destroy };
}
