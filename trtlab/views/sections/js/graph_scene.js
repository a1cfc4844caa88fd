// Drawing. Only what is in view is drawn, and as a few SVG paths, so that a large graph pans smoothly.
// The theme's colours come from the style sheet, which also serves a live theme switch and printing.

function graphSvg(parent, tag, name, attributes = {}) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  if (name) node.setAttribute("class", `tl-graph-${name}`);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  parent?.append(node);
  return node;
}

/**
 * Fill a group with one path for each colour and tint among the `[paint, outline]` pairs. Where they may
 * overlap, the strongest tint covers the others, so that many fast layers never add up to look slow.
 */
function graphFill(group, shapes, mayOverlap) {
  const paths = new Map();
  for (const [{ colour, tint }, outline] of shapes) {
    const key = colour + tint;
    if (!paths.has(key)) paths.set(key, { fill: colour, "fill-opacity": tint, d: "" });
    paths.get(key).d += outline;
  }
  group.replaceChildren();
  const weakestAndCommonestFirst = (a, b) => a["fill-opacity"] - b["fill-opacity"] || b.d.length - a.d.length;
  for (const attributes of [...paths.values()].sort(weakestAndCommonestFirst)) {
    if (mayOverlap) graphSvg(group, "path", "cover", { d: attributes.d });
    graphSvg(group, "path", "", attributes);
  }
}

function graphScene(svg, model) {
  const READABLE = 0.42, DETAILED = 0.72, TINY = 0.12;
  const world = graphSvg(svg, "g");
  const paths = {};
  const addPaths = (...names) => names.forEach((name) => (paths[name] = graphSvg(world, "path", name)));
  addPaths("edges", "loops", "arrows", "traced", "boxes", "ends", "unlinked");
  const tints = graphSvg(world, "g", "tints");
  addPaths("hits", "hovered", "selected");
  const labels = graphSvg(world, "g");
  const ruler = document.createElement("canvas").getContext("2d");
  let shown = new Map(), shownDetail = false;

  function outline(box, grow = 0) {
    const w = box.width + 2 * grow, h = box.height + 2 * grow, r = box.isLayer ? 6 + grow : h / 2;
    const arc = (x, y) => `a${r} ${r} 0 0 1 ${x * r} ${y * r}`;
    return `M${box.x - w / 2 + r} ${box.y - grow}h${w - 2 * r}${arc(1, 1)}v${h - 2 * r}${arc(-1, 1)}` +
      `h${2 * r - w}${arc(-1, -1)}v${2 * r - h}${arc(1, -1)}z`;
  }

  function stripe(box) {
    return `M${box.x - box.width / 2 + 6} ${box.y}v${box.height}a6 6 0 0 1-6-6v${12 - box.height}a6 6 0 0 1 6-6z`;
  }

  /** An edge's line, with its lane cut off outside `top` and `bottom`. */
  function line({ from, to, lane, door, isBack }, top, bottom) {
    const start = from.y + from.height, end = to.y - 5, { gap } = model;
    const bend = (x1, y1, x2, y2) => `M${x1} ${y1}C${x1} ${(y1 + y2) / 2} ${x2} ${(y1 + y2) / 2} ${x2} ${y2}`;
    if (lane === undefined) return bend(from.x, start, door, end);
    const cut = (y) => Math.min(Math.max(y, top), bottom);
    if (isBack) {
      return `M${from.x} ${start}C${from.x} ${start + 24} ${lane} ${start + 24} ${lane} ${start}` +
        `M${lane} ${cut(start)}V${cut(end)}M${lane} ${end}C${lane} ${end - 24} ${door} ${end - 24} ${door} ${end}`;
    }
    const exit = from.x + Math.sign(lane - from.x) * Math.min(Math.abs(lane - from.x), from.width / 2 - 24);
    return (start + gap > top ? bend(exit, start, lane, start + gap) : "") +
      `M${lane} ${cut(start + gap)}V${cut(to.y - gap)}` + (to.y - gap < bottom ? bend(lane, to.y - gap, door, end) : "");
  }

  /** Write text in `room` pixels: squeezed a little if need be, and cut in the middle past that. */
  function write(group, name, text, x, y, room, size) {
    ruler.font = `${size}px system-ui, sans-serif`;
    const width = ruler.measureText(text).width;
    const node = graphSvg(group, "text", name, { x, y });
    const letters = [...text], half = Math.floor((letters.length * room) / width / 2);
    const isCut = width > room * 1.12 && half > 0;
    node.textContent = isCut ? `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}` : text;
    if (width > room) {
      node.setAttribute("textLength", room);
      node.setAttribute("lengthAdjust", "spacingAndGlyphs");
    }
    return Math.min(width, room);
  }

  function caption(box, isDetailed) {
    const group = graphSvg(labels, "g", "", { transform: `translate(${box.x} ${box.y})` });
    const room = box.width - 22, left = 13 - box.width / 2;
    if (!box.isLayer) {
      write(group, "end-name", box.label, 0, 18, room - 10, 12);
      write(group, "end-role", box.type, 0, 33, room, 11);
    } else {
      write(group, "name", box.label, left, 17, room, 12);
      const time = box.ms !== null ? graphMs(box.ms) : model.slowest ? "not timed" : "";
      const full = box.ms !== null && box.kind === "layer" ? `${time} · ${model.share(box)}` : time;
      const isSmall = box.kind === "constant";
      const used = isSmall && !box.ms ? 0 : write(group, "time", full, left + room, 33, room, 11);
      write(group, "type", [box.type, box.precision].filter(Boolean).join(" · "), left, 33, room - used - 6, 11);
    }
    const writes = isDetailed && box.outgoing.length ? model.tensors(box, "writes") : [];
    if (writes.length) {
      const more = writes.length > 1 ? ` +${writes.length - 1}` : "";
      write(group, "tensor", writes[0] + more, 7, box.height + 12, box.width / 2 + 40, 10);
    }
    return group;
  }

  return {
    /** Drop the captions, whose times or dims are out of date. */
    forget() {
      labels.replaceChildren();
      shown = new Map();
    },

    draw({ x, y, scale, width, height }, { selected, hovered, hits }) {
      const top = y - 60, bottom = y + height / scale + 20, right = x + width / scale;
      const isTiny = scale < TINY;
      svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
      world.setAttribute("transform", `scale(${scale}) translate(${-x} ${-y})`);
      const boxes = model.boxes.filter(
        (box) => box.y > top && box.y < bottom && box.x + box.width > x && box.x - box.width < right,
      );
      // From far away a box keeps a size that can be seen.
      const block = (box, least = 1) => {
        const w = Math.max(box.width, (16 + 2 * least) / scale), h = Math.max(box.height, least / scale);
        return `M${box.x - w / 2} ${box.y}h${w}v${h}h${-w}z`;
      };
      const shape = (box, grow) => (isTiny ? block(box, grow ? 4 : 1) : outline(box, grow));
      const set = (name, items, draw) => paths[name].setAttribute("d", items.map((item) => draw(item)).join(""));
      const edges = scale < 0.02 ? [] : model.edges.filter((edge) => edge.bottom > top && edge.top < bottom);
      const cutLine = (edge) => line(edge, top, bottom);
      const isTraced = ({ from, to }) => [selected, hovered].some((box) => box === from || box === to);
      set("edges", edges.filter((edge) => !edge.isBack), cutLine);
      set("loops", edges.filter((edge) => edge.isBack), cutLine);
      set("traced", edges.filter(isTraced), cutLine);
      set("arrows", isTiny ? [] : edges.filter(({ to }) => to.y < bottom), ({ door, to }) => `M${door} ${to.y}l-3.5-7h7z`);
      set("boxes", boxes.filter((box) => box.isLayer && box.kind !== "unlinked"), shape);
      set("unlinked", boxes.filter((box) => box.kind === "unlinked"), shape);
      set("ends", boxes.filter((box) => !box.isLayer), shape);
      set("hits", boxes.filter((box) => hits.has(box)), (box) => shape(box, 5));
      set("hovered", hovered ? [hovered] : [], (box) => shape(box, 1));
      set("selected", selected ? [selected] : [], (box) => shape(box, 2));
      svg.classList.toggle("tl-graph-far", isTiny);

      const isReadable = scale >= READABLE, isDetailed = scale >= DETAILED;
      const painted = boxes.map((box) => [model.paint(box), box]).filter(([paint]) => paint);
      const solid = (paint) => (model.mode === "precision" ? { ...paint, tint: 1 } : paint);
      const fills = painted.map(([paint, box]) => [isReadable ? paint : solid(paint), shape(box)]);
      const hasStripes = isReadable && model.mode === "precision";
      const stripes = hasStripes ? painted.map(([paint, box]) => [solid(paint), stripe(box)]) : [];
      graphFill(tints, fills.concat(stripes), isTiny);

      if (isDetailed !== shownDetail) this.forget();
      const next = new Map((isReadable ? boxes : []).map((box) => [box, shown.get(box) ?? caption(box, isDetailed)]));
      for (const [box, group] of shown) if (!next.has(box)) group.remove();
      [shown, shownDetail] = [next, isDetailed];
    },
  };
}

/** The strip beside the graph: the whole engine from top to bottom, with a bar for each layer. */
function graphOverview(svg, model) {
  const ROWS = 240, WIDTH = 40;
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${ROWS}`);
  svg.setAttribute("preserveAspectRatio", "none");
  const bars = graphSvg(svg, "g");
  const marks = graphSvg(svg, "path", "marks");
  const frame = graphSvg(svg, "rect", "window", { x: 0.5, width: WIDTH - 1 });
  const cursor = graphSvg(svg, "path", "cursor");
  const row = (y) => (y / (model.bounds.bottom || 1)) * ROWS;
  const thickness = (box) => Math.min(Math.max(row(box.height), 1), 8);
  const bar = (box, left, length) => `M${left} ${Math.floor(row(box.y))}h${length}v${thickness(box)}h${-length}z`;

  return {
    repaint(hits) {
      const shapes = model.layers.flatMap((box) => {
        const paint = model.paint(box);
        return paint ? [[{ colour: paint.colour, tint: 0.85 }, bar(box, 3, paint.length * (WIDTH - 12))]] : [];
      });
      graphFill(bars, shapes);
      marks.setAttribute("d", [...hits].map((box) => bar(box, WIDTH - 7, 6)).join(""));
    },

    draw({ y, height, scale }, selected) {
      const top = Math.min(Math.max(row(y), 0), ROWS - 3);
      frame.setAttribute("y", top);
      frame.setAttribute("height", Math.max(Math.min(row(y + height / scale), ROWS) - top, 3));
      cursor.setAttribute("d", selected ? `M0 ${Math.floor(row(selected.y)) + thickness(selected) / 2}h${WIDTH}` : "");
    },
  };
}
