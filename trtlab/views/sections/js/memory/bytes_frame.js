// The axes of a chart of bytes.

import { chartText, gridLine, linearTicks } from "../parts/chart.js";
import { BYTE_UNITS, unitPower, whole } from "../parts/text.js";

/** Bytes run from 0 to `high`, and x from `first` to `last`. The result's `x` and `y` turn them into pixels. */
export function bytesFrame({ width, height, high, first, last, xLabel, hasWholeXTicks = false }) {
  // The axis holds at least two of its unit.
  const power = unitPower(high / 2);
  const unit = 1024 ** power;
  const yTicks = linearTicks(high / unit, 4);
  const xTickCount = Math.max(Math.floor(width / 110), 2);
  let xTicks = linearTicks(last, xTickCount).filter((tick) => tick <= last);
  if (hasWholeXTicks) xTicks = xTicks.filter(Number.isInteger);

  const left = 46;
  const right = width - 6;
  const top = 38;
  const bottom = height - 40;
  const x = (value) => left + ((right - left) * (value - first)) / (last - first || 1);
  const y = (bytes) => bottom - ((bottom - top) * bytes) / (yTicks.at(-1) * unit);
  const axes = [
    chartText(0, 11, "start", BYTE_UNITS[power]),
    ...yTicks.map((tick) => gridLine(left, right, y(tick * unit), whole(tick))),
    chartText((left + right) / 2, height - 4, "middle", xLabel),
    ...xTicks.map((tick) => chartText(x(tick), bottom + 17, "middle", whole(tick))),
  ];
  return { x, y, axes, width, left, right, top, bottom };
}
