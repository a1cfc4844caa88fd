// The graph's data: boxes, edges, times and colours. Nothing here touches the page.

import { hasWords, searchWords } from "../parts/search.js";
import { percent } from "../parts/text.js";
import { arrange } from "./arrangement.js";
import { readBoxes, readModules } from "./boxes.js";

/** One hue that grows stronger with time, so that the slowest layer stands out on light and on dark. */
export function heatPaint(share) {
  return { colour: "#D55E00", tint: 0.04 + (0.7 * Math.round(share * 24)) / 24, length: share };
}

export function timeText(ms) {
  if (ms === 0) return "0 ms";
  let digits = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
  if (ms >= 1000) digits = { maximumFractionDigits: 0 };
  return `${ms.toLocaleString("en-US", digits)} ms`;
}

export const MIXED_PAINT = { colour: "#8A8F98", tint: 0.24, length: 1 };

/** The sum of the layers' times, or null if none was timed. */
export function summedMs(layers) {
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

/** A wrapper such as "encoder" holds most of the model. Folded, it would hide the blocks that people look for. */
function isWrapper(module, layerCount) {
  return module.layers.length > layerCount / 2 && module.members.some((member) => member.isModule);
}

export function createModel(payload, layerLabels) {
  const allBoxes = readBoxes(payload, layerLabels);
  const layers = allBoxes.slice(0, payload.layers);
  const { members, modules } = readModules(payload, allBoxes);
  for (const module of modules) {
    module.isOpen = isWrapper(module, layers.length) || module.layers.length === layers.length;
  }

  /** Colours run up to the slowest box on show, be it a layer or a folded module. */
  function setScale() {
    model.scaleMs = slowestOf(model.tinted)?.ms ?? 0;
  }

  const model = {
    /** Every layer, input and output, every layer by its order, and every module, on show or not. */
    allBoxes,
    layers,
    modules,
    /** What is on show. `tinted` has the layers and folded modules among the `boxes`. */
    boxes: [],
    tinted: [],
    edges: [],
    bounds: null,
    /** What the boxes are coloured by: "time" or "precision". */
    mode: "precision",
    /** The slowest layer, or null with no times. */
    slowest: null,
    totalMs: 0,
    scaleMs: 0,
    /** Which time the boxes have, such as "Kernel time". */
    timeName: "",
    /** The host's text for a tensor at the picked shape, if it has one. */
    boundText: () => null,

    /** Lay the graph out, as is needed after any module opens or folds. */
    arrange() {
      Object.assign(model, arrange(members, allBoxes, payload.edges));
      model.tinted = model.boxes.filter((box) => !box.isTensor && !box.isOpen);
      setScale();
    },

    /** The dims and type of each tensor that a box "reads" or "writes". A module writes what its last layers do. */
    tensors(box, side) {
      if (box.isModule) {
        if (side === "reads") return [];
        const writers = new Set(box.outgoing.flatMap((edge) => [...edge.writers]));
        return [...writers].flatMap((layer) => model.tensors(layer, side));
      }
      const listed = payload.boxes[side][box.id] ?? [];
      const texts = listed.map((word, place) => model.boundText(box, side, place) || payload.words[word]);
      return texts.filter(Boolean);
    },

    setTimes(msByOrder, { totalMs, name = "Layer time" } = {}) {
      const times = msByOrder ?? [];
      model.totalMs = totalMs ?? times.filter(Number.isFinite).reduce((sum, ms) => sum + ms, 0);
      model.timeName = name;
      for (const box of layers) box.ms = Number.isFinite(times[box.id]) ? times[box.id] : null;
      for (const module of modules) module.ms = summedMs(module.layers);
      model.slowest = slowestOf(layers);
      setScale();
    },

    /** A box's colour and how strongly it tints the box, or null if what is shown is not known of it. */
    paint(box) {
      if (box.isOpen) return null;
      if (model.mode === "precision") {
        if (box.precisions?.length > 1) return MIXED_PAINT;
        const precision = box.precision ?? box.precisions[0];
        if (!precision) return null;
        return { colour: payload.colours[precision], tint: 0.24, length: 1 };
      }
      if (box.ms === null) return null;
      return heatPaint(box.ms / (model.scaleMs || 1));
    },

    shareText: (ms) => percent(ms / (model.totalMs || 1)),

    /** The layers, inputs and outputs that hold every word of the query. "#12" finds that layer. */
    find(query) {
      const text = query.trim().toLowerCase();
      if (!text) return [];
      if (/^#\d+$/.test(text)) {
        const layer = layers[Number(text.slice(1))];
        if (layer) return [layer];
      }
      const words = searchWords(text);
      return allBoxes.filter((box) => {
        const { label, fullLabel, name, type, precision, onnx, modulePath } = box;
        box.searchText ??= [label, fullLabel, name, type, precision, onnx, modulePath].join("\n");
        return hasWords(box.searchText, words);
      });
    },

    /** The box within `slack` of a point, or null. */
    boxAt(x, y, slack) {
      const isHit = (box) =>
        Math.abs(x - box.x) <= box.width / 2 + slack && y >= box.y - slack && y <= box.y + box.height + slack;
      return model.boxes.find(isHit) ?? null;
    },
  };
  model.arrange();
  return model;
}
