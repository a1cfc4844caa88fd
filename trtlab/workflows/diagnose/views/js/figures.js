// A tensor's figures as text, by the rules of words.py, and their places on a scale of scales.py.

import { clamp, isKnown, MISSING, number } from "../../../../views/sections/js/parts/text.js";

export const CAUSE_COLOUR = "#e0245e";
export const NONFINITE_COLOUR = "#9b4dca";

/** An error or a range. Only a very small or very large one has an exponent. */
export function magnitude(value) {
  if (!isKnown(value)) return MISSING;
  if (value === Infinity) return "NaN or Inf";
  if (value === 0 || (value >= 1e-3 && value < 1e6)) return number(value);
  return value.toExponential(1).replace("e+", "e");
}

/** Infinite for a tensor with NaNs, however near FP32 the rest of it is. */
export function plainError(tensor) {
  return tensor.nonfinite ? Infinity : tensor.rel_error;
}

/** An attention mask's largest magnitude is left out, lest it pass for an overflow. */
export function plottedMax(tensor) {
  return tensor.is_mask ? null : tensor.max_abs;
}

/** How far a value lies along a log scale, from 0 to 1. */
export function fractionAlong({ low, high }, value) {
  return Math.log(clamp(value, low, high) / low) / Math.log(high / low);
}

export function originNote(view) {
  const method = `Ranges are measured in FP32. Errors are predicted by rounding as ${view.precision} would.`;
  return `${view.source}. ${method} ${view.mended_note}`.trim();
}
