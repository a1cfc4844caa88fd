// Each step's rate against its FLOPs a byte, under the GPU's measured peaks.

import { chartText, createWideChart, gridLine } from "../parts/chart.js";
import { GREY } from "../parts/colours.js";
import { heading, note, svg } from "../parts/dom.js";
import { counted, number, percent, prefixed } from "../parts/text.js";
import { openGroup } from "./shares.js";

const HEIGHT = 330;
/** More would be slow to draw, and would only hide the ones that matter. */
const MOST_POINTS = 400;
/** The fastest steps, which together take less than this share, are left out. They would stretch the axes. */
const NEGLIGIBLE_SHARE = 0.005;
/** The least distance between the labels of two roofs, in pixels. */
const LABEL_PITCH = 14;

/** A point for each step that is known to compute and to move something, the slowest first. */
function stepPoints({ view, parts }) {
  const colours = new Map(parts.flatMap(({ node, colour }) => node.steps.map((step) => [step, colour])));
  const points = [];
  for (const step of view.run.steps) {
    const { time_ms: ms, flops, traffic_bytes: bytes } = view.run.workOf(step);
    if (!(ms > 0 && flops > 0 && bytes > 0)) continue;
    points.push({ step, ms, intensity: flops / bytes, rate: (1000 * flops) / ms, colour: colours.get(step) ?? GREY });
  }
  return points.sort((a, b) => b.ms - a.ms);
}

/** How many of the points, the slowest first, are worth drawing. */
function drawnCount(points) {
  let budgetMs = NEGLIGIBLE_SHARE * points.reduce((sum, point) => sum + point.ms, 0);
  let count = points.length;
  while (points[count - 1].ms < budgetMs) {
    budgetMs -= points[count - 1].ms;
    count -= 1;
  }
  return Math.min(count, MOST_POINTS);
}

/** The exponents of the powers of ten that enclose the values, with some room at both ends. */
function decades(values) {
  const first = Math.floor(Math.log10(Math.min(...values) / 1.3));
  const last = Math.ceil(Math.log10(Math.max(...values) * 1.3));
  return Array.from({ length: last - first + 1 }, (_, place) => first + place);
}

function createFrame(points, peaks, width) {
  const roofs = peaks?.roofs.map((roof) => roof.flops_per_s) ?? [];
  const ridges = roofs.map((rate) => rate / peaks.bytes_per_s);
  // The roofs' flat parts and slopes must both show.
  const aroundRidges = ridges.flatMap((ridge) => [ridge / 10, ridge * 3]);
  const xs = decades([...points.map((point) => point.intensity), ...aroundRidges]);
  const ys = decades([...points.map((point) => point.rate), ...roofs, ...roofs.map((rate) => rate / 10)]);
  const edges = { left: 52, right: width - 14, top: 30, bottom: HEIGHT - 40 };
  const along = (value, exponents) => (Math.log10(value) - exponents[0]) / (exponents.length - 1);
  const x = (intensity) => edges.left + (edges.right - edges.left) * along(intensity, xs);
  const y = (rate) => edges.bottom - (edges.bottom - edges.top) * along(rate, ys);
  return { ...edges, xs, ys, x, y };
}

function axes({ left, right, top, bottom, xs, ys, x, y }) {
  const tickText = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 1 });
  const everyNth = (exponents, room) =>
    exponents.filter((_, place) => place % Math.ceil(exponents.length / room) === 0);
  const rateText = (exponent) => prefixed(10 ** exponent, "").replace(/\.0+\b/, "");
  return [
    chartText(0, 11, "start", "FLOP/s reached (log scale)"),
    everyNth(ys, 10).map((exponent) => gridLine(left, right, y(10 ** exponent), rateText(exponent))),
    everyNth(xs, (right - left) / 44).map((exponent) => [
      svg("line", { x1: x(10 ** exponent), x2: x(10 ** exponent), y1: top, y2: bottom, class: "tl-grid" }),
      chartText(x(10 ** exponent), bottom + 17, "middle", tickText(10 ** exponent)),
    ]),
    chartText((left + right) / 2, HEIGHT - 4, "middle", "FLOPs per byte of least traffic (log scale)"),
  ];
}

/** The memory's slope and a flat roof for each precision. Labels stand on the left, where no step can reach. */
function roofMarks(frame, peaks) {
  const { x, y, xs, ys, left, right } = frame;
  const roofs = [...peaks.roofs].sort((a, b) => b.flops_per_s - a.flops_per_s);
  const start = Math.max(10 ** xs[0], 10 ** ys[0] / peaks.bytes_per_s);
  const topRate = roofs[0]?.flops_per_s ?? Math.min(10 ** ys.at(-1), 10 ** xs.at(-1) * peaks.bytes_per_s);
  const onSlope = (intensity) => `${x(intensity)},${y(intensity * peaks.bytes_per_s)}`;
  const marks = [
    svg("polyline", { points: `${onSlope(start)} ${onSlope(topRate / peaks.bytes_per_s)}`, class: "tl-roof" }),
  ];
  const labels = [];
  let labelY = 0;
  for (const { precision, flops_per_s: rate } of roofs) {
    const ridge = x(rate / peaks.bytes_per_s);
    marks.push(svg("line", { x1: ridge, x2: right, y1: y(rate), y2: y(rate), class: "tl-roof" }));
    marks.push(svg("line", { x1: left, x2: ridge, y1: y(rate), y2: y(rate), class: "tl-roof tl-roof-guide" }));
    labelY = Math.max(labelY + LABEL_PITCH, y(rate) - 4);
    labels.push([labelY, `${precision} measured peak, ${prefixed(rate, "FLOP/s")}`]);
  }
  labels.push([
    Math.max(labelY, frame.top) + LABEL_PITCH + 6,
    `slope: measured memory peak, ${number(peaks.bytes_per_s / 1e9)} GB/s`,
  ]);
  return [marks, labels.map(([at, text]) => chartText(left + 4, at, "start", text, "tl-value tl-roof-label"))];
}

function pointMark(frame, point, { view, isDimmed }) {
  const { step } = point;
  const share = point.ms / view.run.totalMs;
  const figures = `${prefixed(point.rate, "FLOP/s")} at ${number(point.intensity)} FLOPs per byte`;
  const attributes = {
    cx: frame.x(point.intensity),
    cy: frame.y(point.rate),
    r: Math.min(2.5 + 26 * Math.sqrt(share), 13),
    fill: point.colour,
    class: ["tl-point tl-step", isDimmed && "tl-dimmed", view.isPicked(step) && "tl-step-picked"]
      .filter(Boolean)
      .join(" "),
    onclick: () => view.set({ layer: step.layer, piece: step.piece }),
  };
  return svg(
    "circle",
    attributes,
    svg("title", {}, `${step.label}\n${number(point.ms)} ms, ${percent(share)}\n${figures}`),
  );
}

function rooflineNote(view, drawn, stressed) {
  const share = percent(drawn.reduce((sum, point) => sum + point.ms, 0) / view.run.totalMs);
  return note(
    `${counted(drawn.length, "layer")}, sized by time, with ${share} of the ${view.timeWords}.`,
    stressed.level > 0 && `Those outside ${stressed.name} are faint.`,
    view.data.time.peaks
      ? "The roofs are peaks that trtlab measured, which lie below the data sheet's. The L2 cache can lift a layer over the slope."
      : "There are no roofs, since peaks are measured only on a GPU, by `trtlab explore`.",
  );
}

function paint(width, shown) {
  const { view, current } = shown;
  const allPoints = stepPoints(shown);
  if (allPoints.length === 0) return null;
  const isPicked = (point) => view.isPicked(point.step);
  const count = drawnCount(allPoints);
  const points = allPoints.filter((point, rank) => rank < count || isPicked(point));
  const { peaks } = view.data.time;
  const frame = createFrame(points, peaks, width);

  const stressed = openGroup(current);
  const stressedSteps = new Set(stressed.steps);
  const isDimmed = (point) => !stressedSteps.has(point.step) && !isPicked(point);
  // What is drawn last lies on top.
  points.sort((a, b) => isDimmed(b) - isDimmed(a) || isPicked(a) - isPicked(b));
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `Roofline${view.atShape}` },
    axes(frame).flat(2),
    peaks && roofMarks(frame, peaks),
    points.map((point) => pointMark(frame, point, { view, isDimmed: isDimmed(point) })),
  );
  return [heading(`Roofline${view.atShape}`), chart, rooflineNote(view, points, stressed)];
}

/** `draw(shown)` leaves the element empty if no step's work is known. */
export function createRoofline(view) {
  return createWideChart(view, "roofline", (width, shown) => shown && paint(width, shown));
}
