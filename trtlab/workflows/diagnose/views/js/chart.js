// Each tensor's range above its error, in the order of the graph, with the causes marked.

import { chartText, createWideChart, gridLine, linearTicks } from "../../../../views/sections/js/parts/chart.js";
import { BLUE, GREEN, GREY, ORANGE } from "../../../../views/sections/js/parts/colours.js";
import { box, html, note, redraw, svg } from "../../../../views/sections/js/parts/dom.js";
import { clamp, isKnown, whole } from "../../../../views/sections/js/parts/text.js";
import {
  CAUSE_COLOUR,
  fractionAlong,
  magnitude,
  NONFINITE_COLOUR,
  originNote,
  plainError,
  plottedMax,
} from "./figures.js";

const LEFT = 76;
const HEIGHT = 480;
const RANGES = { top: 50, bottom: 205 };
/** Tensors with NaNs get a row of their own above the errors. */
const ERRORS = { nonfinite: 258, top: 280, bottom: 435 };
const MOST_MARKED = 9;
const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20 };

function seriesOf(view) {
  const finiteError = (tensor) => (tensor.nonfinite ? null : tensor.rel_error);
  const ranges = { panel: RANGES, scale: view.range_scale };
  const errors = { panel: ERRORS, scale: view.error_scale };
  const series = [
    { ...ranges, label: "RMS", colour: GREY, figureOf: (tensor) => (tensor.is_mask ? null : tensor.rms) },
    { ...ranges, label: "largest", colour: BLUE, figureOf: plottedMax },
    { ...errors, label: `plain ${view.precision}`, colour: ORANGE, figureOf: finiteError },
    { ...errors, label: "mended", colour: GREEN, figureOf: (tensor) => tensor.mended_rel_error, shrink: 0.65 },
  ];
  return series.filter(({ figureOf }) => view.tensors.some((tensor) => isKnown(figureOf(tensor))));
}

const heightOf = (panel, scale, value) => panel.bottom - (panel.bottom - panel.top) * fractionAlong(scale, value);

/** All dots of a series are one path, so that thousands cost little. */
function dots(name, points, colour, size) {
  const d = points.map(([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}h0`).join("");
  return svg("path", { d, stroke: colour, "stroke-width": size, "stroke-linecap": "round", "data-series": name });
}

function limitLines(panel, scale, right) {
  return scale.limits.flatMap(([value, text]) => {
    const y = heightOf(panel, scale, value);
    const label = chartText(LEFT, y - 5, "start", text, "tl-value tl-limit");
    return [svg("line", { x1: LEFT, x2: right, y1: y, y2: y, class: "tl-guide" }), label];
  });
}

/** A line at each of the first causes, under its number. Near causes' numbers stand side by side. */
function causeMarks(view, x, right) {
  const causes = view.causes.slice(0, MOST_MARKED).sort((a, b) => a.tensor - b.tensor);
  let lastX = -Infinity;
  return causes.flatMap((cause, place) => {
    const lineX = x(cause.tensor);
    lastX = Math.min(Math.max(lineX, lastX + 19), right - 9 - 19 * (causes.length - 1 - place));
    const d = `M${lastX} 30L${lineX} 42V${ERRORS.bottom}`;
    const text = { x: lastX, y: 33, fill: "#fff", "text-anchor": "middle", "font-size": 11, "font-weight": 650 };
    return [
      svg("path", { d, fill: "none", stroke: CAUSE_COLOUR, "stroke-opacity": 0.7 }),
      svg("circle", { cx: lastX, cy: 29, r: 8.5, fill: CAUSE_COLOUR }),
      svg("text", text, cause.number),
    ];
  });
}

function readout(tensor) {
  if (!tensor) return "Point at a tensor, or click to find it on the graph.";
  const figures = {
    largest: tensor.max_abs,
    RMS: tensor.rms,
    error: plainError(tensor),
    mended: tensor.mended_rel_error,
  };
  const known = Object.entries(figures).filter(([, value]) => isKnown(value));
  return [
    known.map(([label, value]) => html("span", {}, `${label} `, html("b", {}, magnitude(value)))),
    html("span", { class: "tl-selected", title: tensor.name }, `#${tensor.key} ${tensor.name}`),
  ];
}

function legendKey({ label, colour }) {
  return html("span", {}, html("span", { class: "tl-swatch", style: { background: colour } }), label);
}

export function mountChart(view, root) {
  const { tensors } = view;
  const series = seriesOf(view);
  const broken = tensors.filter((tensor) => tensor.nonfinite);
  const dotSize = clamp(11 - 2.4 * Math.log10(tensors.length), 2.4, 7);
  const figures = html("div", { class: "tl-readout", role: "status" });
  const chart = createWideChart(view, "tensors", paint);
  const keys = series.map(legendKey);
  if (broken.length > 0) keys.push(legendKey({ label: "plain, NaN or Inf", colour: NONFINITE_COLOUR }));
  if (view.causes.length > 0) keys.push(legendKey({ label: "a cause", colour: CAUSE_COLOUR }));
  root.append(chart.element, box("tl-legend", keys), figures, note(originNote(view), view.range_note));

  function onKey(event) {
    if (!KEY_STEPS[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    view.pick(clamp((view.picked ?? -1) + KEY_STEPS[event.key], 0, tensors.length - 1));
  }

  function paint(width) {
    const right = width - 6;
    const step = (right - LEFT - 12) / tensors.length;
    const x = (index) => LEFT + 6 + (index + 0.5) * step;
    const cursor = svg("path", { stroke: "var(--tl-accent)", "stroke-opacity": 0.25, "stroke-width": 9 });

    function point(index) {
      cursor.setAttribute("d", index === null ? "" : `M${x(index)} ${RANGES.top - 8}V${ERRORS.bottom}`);
      redraw(figures, readout(tensors[index]));
    }

    function indexAt(event) {
      const bounds = event.currentTarget.getBoundingClientRect();
      const along = ((event.clientX - bounds.left) * width) / bounds.width;
      // Among thousands of tensors, a cause could not otherwise be hit.
      const cause = view.causes.find((other) => Math.abs(x(other.tensor) - along) <= 3);
      return cause?.tensor ?? clamp(Math.floor((along - LEFT - 6) / step), 0, tensors.length - 1);
    }

    function seriesDots({ label, panel, scale, colour, figureOf, shrink = 1 }) {
      const known = tensors.filter((tensor) => isKnown(figureOf(tensor)));
      const points = known.map((tensor) => [x(tensor.key), heightOf(panel, scale, figureOf(tensor))]);
      return dots(label, points, colour, dotSize * shrink);
    }

    const grid = (panel, scale) =>
      scale.ticks.flatMap(([value, text]) => gridLine(LEFT, right, heightOf(panel, scale, value), text));
    const ticks = linearTicks(tensors.length, 6).filter((tick) => Number.isInteger(tick) && tick < tensors.length);
    const nonfinitePoints = broken.map((tensor) => [x(tensor.key), ERRORS.nonfinite]);
    const attributes = {
      viewBox: `0 0 ${width} ${HEIGHT}`,
      class: "tl-point",
      role: "application",
      tabindex: 0,
      "data-key": "chart",
      "data-lm-suppress-shortcuts": "true",
      "aria-label": "Each tensor's range and error. The arrow keys step through the tensors.",
      onpointermove: (event) => point(indexAt(event)),
      onpointerleave: () => point(view.picked),
      onclick: (event) => view.pick(indexAt(event)),
      onkeydown: onKey,
    };
    point(view.picked);
    return svg(
      "svg",
      attributes,
      grid(RANGES, view.range_scale),
      grid(ERRORS, view.error_scale),
      broken.length > 0 && gridLine(LEFT, right, ERRORS.nonfinite, "NaN or Inf"),
      causeMarks(view, x, right),
      cursor,
      limitLines(RANGES, view.range_scale, right),
      limitLines(ERRORS, view.error_scale, right),
      series.map(seriesDots),
      dots("nonfinite", nonfinitePoints, NONFINITE_COLOUR, dotSize),
      chartText(0, 12, "start", "Magnitude in FP32", "tl-value"),
      chartText(0, RANGES.bottom + 34, "start", "Predicted relative error", "tl-value"),
      ticks.map((tick) => chartText(x(tick), ERRORS.bottom + 20, "middle", whole(tick))),
      chartText((LEFT + right) / 2, HEIGHT - 5, "middle", "Tensors, in the order of the graph"),
    );
  }

  return { draw: () => chart.draw(), destroy: chart.destroy };
}
