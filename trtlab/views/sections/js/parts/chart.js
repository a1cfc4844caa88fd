// What all SVG charts are made of: ticks, labels, and an element that redraws as its width changes.

import { html, redraw, svg } from "./dom.js";

const PAPER_WIDTH = 760;

/** About `count` round ticks, from 0 to `high` or just beyond. */
export function linearTicks(high, count) {
  const roughStep = (high || 1) / count;
  const power = 10 ** Math.floor(Math.log10(roughStep));
  const step = [1, 2, 2.5, 5, 10].find((factor) => factor * power >= roughStep) * power;
  const steps = Math.max(Math.ceil(high / step), 1);
  return Array.from({ length: steps + 1 }, (_, index) => index * step);
}

/** Round ticks for a log axis, from the last at or below `low` to the first at or above `high`. */
export function logTicks(low, high) {
  const factors = high / low < 300 ? [1, 2, 5] : [1];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.ceil(Math.log10(high)); power += 1) {
    for (const factor of factors) ticks.push(factor * 10 ** power);
  }
  while (ticks[1] <= low) ticks.shift();
  while (ticks.at(-2) >= high) ticks.pop();
  return ticks;
}

export function chartText(x, y, anchor, text, className = "tl-tick") {
  return svg("text", { x, y, "text-anchor": anchor, class: className }, text);
}

/** A grid line across the plot, with its label on the left. */
export function gridLine(left, right, y, text) {
  const line = svg("line", { x1: left, x2: right, y1: y, y2: y, class: "tl-grid" });
  return [line, chartText(left - 8, y + 4, "end", text)];
}

/** The text-anchor that keeps a label at `x` inside the plot, given the range in which it can be centred. */
export function anchorWithin(x, from, to) {
  if (x > to) return "end";
  if (x < from) return "start";
  return "middle";
}

/** `draw(...values)` shows what `paint(width, ...values)` returns, and does so again when the width changes. */
export function createWideChart(view, name, paint) {
  const element = html("div", { class: "tl-chart", "data-chart": name });
  let lastValues = null;
  let width = PAPER_WIDTH;

  function draw(...values) {
    lastValues = values;
    if (view.isPrinting()) width = PAPER_WIDTH;
    else if (element.clientWidth > 0) width = element.clientWidth;
    redraw(element, paint(width, ...values));
  }

  function fitWidth() {
    const isResized = element.clientWidth > 0 && element.clientWidth !== width;
    if (lastValues && isResized) draw(...lastValues);
  }

  const observer = new ResizeObserver(() => requestAnimationFrame(fitWidth));
  observer.observe(element);
  return { element, draw, destroy: () => observer.disconnect() };
}
