// The graph's data: boxes, edges, times and colours. Nothing here touches the page.

function graphModel(payload) {
  const { words, boxes: columns, box_height: height } = payload;
  const boxes = columns.x.map((x, id) => {
    const kind = words[columns.kind[id]];
    return {
      id, kind, x, height,
      y: columns.y[id],
      width: payload.widths[kind],
      isLayer: id < payload.layers,
      name: columns.name[id],
      label: columns.label[id],
      type: words[columns.type[id]],
      precision: words[columns.precision[id] ?? 0],
      onnx: columns.onnx[id] ?? "",
      incoming: [],
      outgoing: [],
      ms: null,
    };
  });
  const gap = payload.row_height - height;
  const edges = payload.edges.map(([start, end, lane]) => {
    const from = boxes[start], to = boxes[end];
    const edge = { from, to, lane, isBack: to.y <= from.y };
    edge.top = Math.min(from.y, to.y) - gap;
    edge.bottom = Math.max(from.y, to.y) + height + gap;
    from.outgoing.push(edge);
    to.incoming.push(edge);
    return edge;
  });
  // Edges arrive side by side, in the order from which they come, so that they do not cross at the door.
  const source = (edge) => edge.lane ?? edge.from.x;
  for (const box of boxes) {
    const doors = [...new Set(box.incoming.map(source))].sort((a, b) => a - b);
    const step = Math.min(28, (box.width - 40) / doors.length);
    const middle = doors.includes(box.x) && doors.length < 4 ? doors.indexOf(box.x) : (doors.length - 1) / 2;
    for (const edge of box.incoming) edge.door = Math.round(box.x + (doors.indexOf(source(edge)) - middle) * step);
  }
  const bounds = { left: 0, right: 0, top: 0, bottom: 0 };
  for (const box of boxes) {
    bounds.left = Math.min(bounds.left, box.x - box.width / 2);
    bounds.right = Math.max(bounds.right, box.x + box.width / 2);
    bounds.bottom = Math.max(bounds.bottom, box.y + height);
  }
  for (const { lane = 0 } of edges) {
    bounds.left = Math.min(bounds.left, lane);
    bounds.right = Math.max(bounds.right, lane);
  }

  const layers = boxes.slice(0, payload.layers);
  const model = {
    boxes, layers, edges, bounds, gap,
    mode: "precision",
    /** The slowest layer, or null with no times. */
    slowest: null,
    totalMs: 0,
    /** The host's text for a tensor at the picked shape, if it has one. */
    boundText: () => null,

    /** The dims and type of each tensor that a box "reads" or "writes". */
    tensors(box, side) {
      const listed = columns[side][box.id] ?? [];
      return listed.map((word, at) => model.boundText(box, side, at) || words[word]).filter(Boolean);
    },

    setTimes(msByOrder) {
      model.slowest = null;
      model.totalMs = (msByOrder ?? []).filter(Number.isFinite).reduce((sum, ms) => sum + ms, 0);
      for (const box of layers) {
        box.ms = Number.isFinite(msByOrder?.[box.id]) ? msByOrder[box.id] : null;
        if (box.ms === null) continue;
        if (!model.slowest || box.ms > model.slowest.ms) model.slowest = box;
      }
    },

    /** A box's colour and how strongly it tints the box, or null if what is shown is not known of it. */
    paint(box) {
      if (model.mode === "precision") {
        return box.precision ? { colour: payload.colours[box.precision], tint: 0.24, length: 1 } : null;
      }
      return box.ms === null ? null : graphHeat(box.ms / (model.slowest.ms || 1));
    },

    share(box) {
      const share = (100 * box.ms) / (model.totalMs || 1);
      return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
    },

    find(query) {
      const text = query.trim().toLowerCase();
      if (!text) return [];
      if (/^#\d+$/.test(text) && layers[+text.slice(1)]) return [layers[+text.slice(1)]];
      const terms = text.split(/\s+/);
      return boxes.filter((box) => {
        box.text ??= [box.name, box.type, box.precision, box.onnx].join("\n").toLowerCase();
        return terms.every((term) => box.text.includes(term));
      });
    },

    at(x, y, slack) {
      const isHit = (box) =>
        Math.abs(x - box.x) <= box.width / 2 + slack && y >= box.y - slack && y <= box.y + height + slack;
      return boxes.find(isHit) ?? null;
    },
  };
  return model;
}

/** One hue that grows stronger with time, so that the slowest layer stands out on light and on dark. */
function graphHeat(share) {
  return { colour: "#D55E00", tint: 0.04 + (0.7 * Math.round(share * 24)) / 24, length: share };
}

function graphMs(ms) {
  const digits = ms >= 1000 ? { maximumFractionDigits: 0 } : { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
  return `${ms === 0 ? 0 : ms.toLocaleString("en-US", digits)} ms`;
}
