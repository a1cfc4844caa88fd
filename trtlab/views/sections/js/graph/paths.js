// The SVG paths of boxes and edges.

import { svg } from "../parts/dom.js";
import { clamp } from "../parts/text.js";
import { ROW_GAP } from "./layout/layout.js";

/** Add an SVG element to `parent`. graph.css knows it as tl-graph-`name`, if a name is given. */
export function addSvg(parent, tag, name, attributes = {}) {
  return parent.appendChild(svg(tag, { class: name ? `tl-graph-${name}` : null, ...attributes }));
}

/** One hue that grows stronger with a share of 1, so that the largest stands out on light and on dark. */
export function heatPaint(share) {
  return { colour: "#D55E00", tint: 0.04 + (0.7 * Math.round(share * 24)) / 24, length: share, isHeat: true };
}

/**
 * Fill a group with one path for each colour and tint among the `{paint, path}` shapes. Where they may
 * overlap, the strongest tint covers the others, so that many fast layers never add up to look slow.
 */
export function fillShapes(group, shapes, mayOverlap) {
  const byPaint = new Map();
  for (const { paint, path } of shapes) {
    const key = paint.colour + paint.tint;
    if (!byPaint.has(key)) byPaint.set(key, { fill: paint.colour, "fill-opacity": paint.tint, d: "" });
    byPaint.get(key).d += path;
  }
  group.replaceChildren();
  const weakestAndCommonestFirst = (a, b) => a["fill-opacity"] - b["fill-opacity"] || b.d.length - a.d.length;
  for (const attributes of [...byPaint.values()].sort(weakestAndCommonestFirst)) {
    if (mayOverlap) addSvg(group, "path", "cover", { d: attributes.d });
    addSvg(group, "path", "", attributes);
  }
}

/** A layer's or module's rounded rectangle, or an input's or output's pill, `grow` pixels larger all round. */
export function outlinePath(box, grow) {
  const width = box.width + 2 * grow;
  const height = box.height + 2 * grow;
  const radius = box.isTensor ? height / 2 : 6 + grow;
  const across = width - 2 * radius;
  const down = height - 2 * radius;
  const corner = (x, y) => `a${radius} ${radius} 0 0 1 ${x * radius} ${y * radius}`;
  const topAndRight = `h${across}${corner(1, 1)}v${down}${corner(-1, 1)}`;
  const bottomAndLeft = `h${-across}${corner(-1, -1)}v${-down}${corner(1, -1)}`;
  return `M${box.x - across / 2} ${box.y - grow}${topAndRight}${bottomAndLeft}z`;
}

/** The whole frame of an open module, cut off some way outside `top` and `bottom`. */
export function framePath(module, top, bottom) {
  const y = Math.max(module.y, top - 20);
  const height = Math.min(module.frameBottom, bottom + 20) - y;
  return outlinePath({ x: module.x, y, width: module.width, height }, 0);
}

/** The edge of a second card, which shows behind a folded module's box. */
export function stackPath({ x, y, width, height }) {
  return outlinePath({ x: x + 4, y: y + 4, width, height }, 0);
}

/** A box from far away: a plain rectangle that is at least `leastPixels` high on screen. */
export function blockPath(box, scale, leastPixels) {
  const width = Math.max(box.width, (16 + 2 * leastPixels) / scale);
  const height = Math.max(box.height, leastPixels / scale);
  return `M${box.x - width / 2} ${box.y}h${width}v${height}h${-width}z`;
}

/** The band of solid colour down a box's left side. */
export function stripePath(box) {
  return `M${box.x - box.width / 2 + 6} ${box.y}v${box.height}a6 6 0 0 1-6-6v${12 - box.height}a6 6 0 0 1 6-6z`;
}

export function arrowPath({ entryX, to }) {
  return `M${entryX} ${to.y}l-3.5-7h7z`;
}

function bendPath(x1, y1, x2, y2) {
  const middle = (y1 + y2) / 2;
  return `M${x1} ${y1}C${x1} ${middle} ${x2} ${middle} ${x2} ${y2}`;
}

/** An edge's line, with its lane cut off outside `top` and `bottom`. */
export function edgePath({ from, to, lane, entryX, isBack }, top, bottom) {
  const start = from.y + from.height;
  const end = to.y - 5;
  if (lane === undefined) return bendPath(from.x, start, entryX, end);
  const lanePath = (y1, y2) => `M${lane} ${clamp(y1, top, bottom)}V${clamp(y2, top, bottom)}`;
  if (isBack) {
    const turnUp = `M${from.x} ${start}C${from.x} ${start + 24} ${lane} ${start + 24} ${lane} ${start}`;
    const turnDown = `M${lane} ${end}C${lane} ${end - 24} ${entryX} ${end - 24} ${entryX} ${end}`;
    return turnUp + lanePath(start, end) + turnDown;
  }
  const reach = from.width / 2 - 24;
  const exitX = clamp(lane, from.x - reach, from.x + reach);
  let path = "";
  if (start + ROW_GAP > top) path += bendPath(exitX, start, lane, start + ROW_GAP);
  path += lanePath(start + ROW_GAP, to.y - ROW_GAP);
  if (to.y - ROW_GAP < bottom) path += bendPath(lane, to.y - ROW_GAP, entryX, end);
  return path;
}
