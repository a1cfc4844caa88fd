// How an engine's graph is coloured and captioned: by its layers' times, or by their precisions.
//
// A graph of something else brings a colouring of its own, which has all that this one has but `setTimes`.

import { percent } from "../parts/text.js";
import { heatPaint } from "./paths.js";

const MIXED_PAINT = { colour: "#8A8F98", tint: 0.24, length: 1 };

function timeText(ms) {
  if (ms === 0) return "0 ms";
  let digits = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
  if (ms >= 1000) digits = { maximumFractionDigits: 0 };
  return `${ms.toLocaleString("en-US", digits)} ms`;
}

/** The sum of the layers' times, or null if none was timed. */
function summedMs(layers) {
  const timed = layers.filter((layer) => layer.ms !== null);
  if (timed.length === 0) return null;
  return timed.reduce((sum, layer) => sum + layer.ms, 0);
}

function slowestOf(boxes) {
  let slowest = null;
  for (const box of boxes) {
    if (box.ms !== null && (!slowest || box.ms > slowest.ms)) slowest = box;
  }
  return slowest;
}

export function createEngineColouring(model, payload) {
  let chosenMode = "time";
  /** The slowest layer, or null with no times. */
  let slowest = null;
  let totalMs = 0;
  let scaleMs = 0;
  /** Which time the boxes have, such as "Kernel time". */
  let timeName = "";
  for (const box of [...model.allBoxes, ...model.modules]) box.ms = null;

  const shareText = (ms) => percent(ms / (totalMs || 1));

  function timeAndShare(ms) {
    if (ms === null) return "";
    return `${timeText(ms)}, ${shareText(ms)} of the total`;
  }

  function precisionLegend() {
    const keys = Object.entries(payload.colours);
    if (model.tinted.some((box) => colouring.paint(box) === MIXED_PAINT)) keys.push(["several", MIXED_PAINT.colour]);
    return { title: "Precision, from the types of weights and tensors", keys, unknown: "not known" };
  }

  const colouring = {
    /** What a box stands for, and what all of them make up. */
    noun: "layer",
    whole: "engine",
    /** The buttons that choose what the boxes are coloured by. */
    modes: [
      { name: "time", text: "Time", isKnown: () => Boolean(slowest) },
      { name: "precision", text: "Precision", isKnown: () => true },
    ],
    mode: () => (slowest ? chosenMode : "precision"),
    choose(mode) {
      chosenMode = mode;
    },
    /** The button that goes to the box that matters most. `box()` is null if there is none. */
    shortcut: { text: "Slowest", label: "Go to the slowest layer", box: () => slowest },

    /** Called when what is on show has changed. Colours run up to the slowest layer or folded module. */
    rescale() {
      scaleMs = slowestOf(model.tinted)?.ms ?? 0;
    },

    /** A box's colour and how strongly it tints the box, or null if what is shown is not known of it. */
    paint(box) {
      if (box.isOpen) return null;
      if (colouring.mode() === "precision") {
        if (box.precisions?.length > 1) return MIXED_PAINT;
        const precision = box.precision ?? box.precisions[0];
        if (!precision) return null;
        return { colour: payload.colours[precision], tint: 0.24, length: 1 };
      }
      if (box.ms === null) return null;
      return heatPaint(box.ms / (scaleMs || 1));
    },

    /** Whether a box is ringed, whatever its colour. */
    isFlagged: () => false,

    /** The figure in a box's corner. */
    figure(box) {
      // A constant's box is small, so it shows only a time above zero.
      if (box.kind === "constant" && !box.ms) return "";
      if (box.ms === null) return slowest ? "not timed" : "";
      if (box.kind === "layer" || box.isModule) return `${timeText(box.ms)} · ${shareText(box.ms)}`;
      return timeText(box.ms);
    },

    /** The tooltip's pairs of heading and text, for one box or for the layers of a module. */
    facts: (boxes) => [[timeName, timeAndShare(summedMs(boxes))]],

    /** `scale` has the texts at a scale's ends, `keys` pairs of text and colour, and `flag` the ring's meaning. */
    legend() {
      if (colouring.mode() === "precision") return precisionLegend();
      return { title: timeName, scale: ["0", timeText(scaleMs)], keys: [], unknown: "not timed" };
    },

    setTimes(msByOrder, about = {}) {
      const times = msByOrder ?? [];
      totalMs = about.totalMs ?? times.filter(Number.isFinite).reduce((sum, ms) => sum + ms, 0);
      timeName = about.name ?? "Layer time";
      for (const box of model.layers) box.ms = Number.isFinite(times[box.id]) ? times[box.id] : null;
      for (const module of model.modules) module.ms = summedMs(module.layers);
      slowest = slowestOf(model.layers);
    },
  };
  return colouring;
}
