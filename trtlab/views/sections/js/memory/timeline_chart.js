// Memory over time, with a band for each phase of the capture.

import { legend } from "../parts/bars.js";
import { chartText } from "../parts/chart.js";
import { GREY } from "../parts/colours.js";
import { svg } from "../parts/dom.js";
import { bytesFrame } from "./bytes_frame.js";

const HEIGHT = 250;

function phaseBand({ x, top, bottom }, phase) {
  const width = Math.max(x(phase.to) - x(phase.from), 1);
  return [
    svg("rect", { x: x(phase.from), y: top, width, height: bottom - top, fill: `${GREY}22` }),
    chartText(x((phase.from + phase.to) / 2), top - 7, "middle", phase.name),
  ];
}

/** `samples` are pairs of seconds and bytes. A lone one is a line of no length, which its round cap makes a dot. */
function sampleLine({ x, y }, samples, colour) {
  if (samples.length === 0) return null;
  const points = [samples[0], ...samples].map(([seconds, bytes]) => `${x(seconds)},${y(bytes)}`);
  return svg("polyline", {
    points: points.join(" "),
    fill: "none",
    stroke: colour,
    "stroke-width": samples.length > 1 ? 2 : 6,
    "stroke-linecap": "round",
    "stroke-linejoin": "round",
  });
}

export function timelineChart(width, { phases, series }) {
  if (series.length === 0) return null;
  const frame = bytesFrame({
    width,
    height: HEIGHT,
    high: Math.max(...series.map(({ peak }) => peak)),
    first: 0,
    last: phases.at(-1).to * 1.02,
    xLabel: "seconds since the study began",
  });
  const lines = [];
  for (const { runs, colour } of series) {
    for (const samples of runs) lines.push(sampleLine(frame, samples, colour));
  }
  const bands = phases.map((phase) => phaseBand(frame, phase));
  const description = ["Memory over time", ...series.map(({ label }) => label)].join(". ");
  const attributes = { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": description };
  return [svg("svg", attributes, bands, frame.axes, lines), legend(series)];
}
