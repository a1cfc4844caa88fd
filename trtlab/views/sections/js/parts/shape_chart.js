// A time against one dim, as lines through the measured shapes. Where no two shapes line up: as bars.

import { barList, legend } from "./bars.js";
import { createWideChart } from "./chart.js";
import { BLUE, GREY, SERIES } from "./colours.js";
import { present } from "./dom.js";
import { lineChart } from "./line_chart.js";
import { isKnown, number } from "./text.js";

/** A point for each of these measurements whose time is known. */
function shapePoints(view, keys, msOf, hasMarks) {
  const place = view.dim?.place;
  const points = keys.map((key) => {
    const shape = view.measured.shapes[key];
    return {
      key,
      x: shape.sizes[place],
      y: msOf(shape),
      label: present([shape.label, shape.run_settings]).join(", "),
      title: `${shape.label}: ${number(msOf(shape))} ms`,
      picked: key === view.state.measurement,
      pick: () => view.set({ measurement: key }),
      hollow: hasMarks && shape.noisy,
      diamond: hasMarks && shape.placement_sensitive,
      ring: hasMarks && shape.point?.includes("opt"),
    };
  });
  return points.filter((point) => isKnown(point.y));
}

/** The lines along the picked dim. A lone point is kept only if it is picked, or was run with other settings. */
function shapeLines(view, msOf, hasMarks) {
  const lines = [];
  for (const line of view.dim?.lines ?? []) {
    const points = shapePoints(view, line.shapes, msOf, hasMarks);
    const picked = line.shapes.includes(view.state.measurement);
    const keepsLonePoint = picked || view.measured.shapes[line.shapes[0]].run_settings;
    if (points.length > 1 || (keepsLonePoint && points.length === 1)) lines.push({ label: line.held, points, picked });
  }
  return lines;
}

/** Give each line a colour, and return the legend's entries. Too many lines are grey, but for the picked one. */
function colourLines(lines) {
  if (lines.length <= SERIES.length) {
    for (const [index, line] of lines.entries()) line.colour = SERIES[index];
    return lines;
  }
  for (const line of lines) line.colour = line.picked ? BLUE : GREY;
  return [...lines.filter((line) => line.picked), { label: "other sizes", colour: GREY }];
}

function shapeBars(name, label, points) {
  if (points.length === 0) return null;
  const bar = (point) => ({ ...point, parts: [{ value: point.y, colour: BLUE }], cells: [number(point.y)] });
  return barList(name, [label], points.map(bar));
}

/** `draw(msOf, label)` plots `msOf(shape)` for the picked profile. `hasMarks` marks opt and doubtful shapes. */
export function createShapeChart(view, { name, height, hasMarks = false }) {
  return createWideChart(view, name, (width, msOf, label) => {
    const lines = shapeLines(view, msOf, hasMarks);
    if (!lines.some((line) => line.points.length > 1)) {
      return shapeBars(name, label, shapePoints(view, view.profile.shapes, msOf, hasMarks));
    }
    const entries = colourLines(lines);
    const chart = lineChart({ lines, xLabel: view.dim.label, yLabel: label, width, height });
    return [chart, lines[0].label && legend(entries)];
  });
}
