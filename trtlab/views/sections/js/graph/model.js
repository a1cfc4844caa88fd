// The graph's data: boxes, edges, times and colours. Nothing here touches the page.

import { hasWords, searchWords } from "../parts/search.js";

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

/** A box for each layer, input and output. `x` is its middle and `y` its top. */
function readBoxes(payload, layerLabels) {
  const { words, boxes: columns } = payload;
  return columns.x.map((x, id) => {
    const kind = words[columns.kind[id]];
    return {
      id,
      kind,
      x,
      y: columns.y[id],
      width: payload.widths[kind],
      height: payload.box_height,
      isLayer: id < payload.layers,
      name: columns.name[id],
      label: columns.label[id],
      fullLabel: layerLabels[id] ?? columns.name[id],
      type: words[columns.type[id]],
      precision: words[columns.precision[id] ?? 0],
      onnx: columns.onnx[id] ?? "",
      incoming: [],
      outgoing: [],
      ms: null,
    };
  });
}

/** Join the boxes by their edges. An edge that passes other rows runs down a `lane`, which is an x. */
function connect(payload, boxes, gap) {
  return payload.edges.map(([fromId, toId, lane]) => {
    const from = boxes[fromId];
    const to = boxes[toId];
    const top = Math.min(from.y, to.y) - gap;
    const bottom = Math.max(from.y, to.y) + payload.box_height + gap;
    const edge = { from, to, lane, top, bottom, isBack: to.y <= from.y };
    from.outgoing.push(edge);
    to.incoming.push(edge);
    return edge;
  });
}

/** Set the x at which each edge enters a box. They arrive in the order they come from, so that none cross. */
function placeEntries(box) {
  const sourceX = (edge) => edge.lane ?? edge.from.x;
  const sources = [...new Set(box.incoming.map(sourceX))].sort((a, b) => a - b);
  const step = Math.min(28, (box.width - 40) / sources.length);
  let middle = (sources.length - 1) / 2;
  // Among a few edges, the one from directly above stays straight.
  if (sources.length < 4 && sources.includes(box.x)) middle = sources.indexOf(box.x);
  for (const edge of box.incoming) {
    edge.entryX = Math.round(box.x + (sources.indexOf(sourceX(edge)) - middle) * step);
  }
}

function boundsOf(boxes, edges) {
  const bounds = { left: 0, right: 0, top: 0, bottom: 0 };
  for (const box of boxes) {
    bounds.left = Math.min(bounds.left, box.x - box.width / 2);
    bounds.right = Math.max(bounds.right, box.x + box.width / 2);
    bounds.bottom = Math.max(bounds.bottom, box.y + box.height);
  }
  for (const { lane = 0 } of edges) {
    bounds.left = Math.min(bounds.left, lane);
    bounds.right = Math.max(bounds.right, lane);
  }
  return bounds;
}

export function createModel(payload, layerLabels) {
  const gap = payload.row_height - payload.box_height;
  const boxes = readBoxes(payload, layerLabels);
  const edges = connect(payload, boxes, gap);
  for (const box of boxes) placeEntries(box);
  const layers = boxes.slice(0, payload.layers);

  const model = {
    boxes,
    layers,
    edges,
    gap,
    bounds: boundsOf(boxes, edges),
    /** What the boxes are coloured by: "time" or "precision". */
    mode: "precision",
    /** The slowest layer, or null with no times. */
    slowest: null,
    totalMs: 0,
    /** The host's text for a tensor at the picked shape, if it has one. */
    boundText: () => null,

    /** The dims and type of each tensor that a box "reads" or "writes". */
    tensors(box, side) {
      const listed = payload.boxes[side][box.id] ?? [];
      const texts = listed.map((word, place) => model.boundText(box, side, place) || payload.words[word]);
      return texts.filter(Boolean);
    },

    setTimes(msByOrder) {
      const times = msByOrder ?? [];
      model.totalMs = times.filter(Number.isFinite).reduce((sum, ms) => sum + ms, 0);
      model.slowest = null;
      for (const box of layers) {
        box.ms = Number.isFinite(times[box.id]) ? times[box.id] : null;
        if (box.ms === null) continue;
        if (!model.slowest || box.ms > model.slowest.ms) model.slowest = box;
      }
    },

    /** A box's colour and how strongly it tints the box, or null if what is shown is not known of it. */
    paint(box) {
      if (model.mode === "precision") {
        if (!box.precision) return null;
        return { colour: payload.colours[box.precision], tint: 0.24, length: 1 };
      }
      if (box.ms === null) return null;
      return heatPaint(box.ms / (model.slowest.ms || 1));
    },

    shareText(box) {
      const percent = (100 * box.ms) / (model.totalMs || 1);
      if (percent > 0 && percent < 0.05) return "<0.1%";
      return `${percent.toFixed(1)}%`;
    },

    /** The boxes that hold every word of the query. "#12" finds that layer. */
    find(query) {
      const text = query.trim().toLowerCase();
      if (!text) return [];
      if (/^#\d+$/.test(text)) {
        const layer = layers[Number(text.slice(1))];
        if (layer) return [layer];
      }
      const words = searchWords(text);
      return boxes.filter((box) => {
        box.searchText ??= [box.label, box.fullLabel, box.name, box.type, box.precision, box.onnx].join("\n");
        return hasWords(box.searchText, words);
      });
    },

    /** The box within `slack` of a point, or null. */
    boxAt(x, y, slack) {
      const isHit = (box) =>
        Math.abs(x - box.x) <= box.width / 2 + slack && y >= box.y - slack && y <= box.y + box.height + slack;
      return boxes.find(isHit) ?? null;
    },
  };
  return model;
}
