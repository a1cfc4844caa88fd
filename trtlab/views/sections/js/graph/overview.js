// The strip beside the graph: the whole engine from top to bottom, with a bar for each layer or folded module.

import { clamp } from "../parts/text.js";
import { addSvg, fillShapes } from "./paths.js";

const HEIGHT = 240;
const WIDTH = 40;

export function createOverview(strip, model, colouring) {
  strip.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  strip.setAttribute("preserveAspectRatio", "none");
  const bars = addSvg(strip, "g");
  const flags = addSvg(strip, "path", "flags");
  const marks = addSvg(strip, "path", "marks");
  const frame = addSvg(strip, "rect", "window", { x: 0.5, width: WIDTH - 1 });
  const cursor = addSvg(strip, "path", "cursor");
  const toStrip = (y) => (y / (model.bounds.bottom || 1)) * HEIGHT;
  const topOf = (box) => Math.floor(toStrip(box.y));
  const thickness = (box) => clamp(toStrip(box.height), 1, 8);
  const barPath = (box, left, length) => `M${left} ${topOf(box)}h${length}v${thickness(box)}h${-length}z`;

  /** Draw the bars, and a mark for each box that the search found. */
  function repaint(hits) {
    const shapes = [];
    for (const box of model.tinted) {
      const paint = colouring.paint(box);
      if (!paint) continue;
      shapes.push({ paint: { ...paint, tint: 0.85 }, path: barPath(box, 3, paint.length * (WIDTH - 12)) });
    }
    fillShapes(bars, shapes);
    const flagged = model.tinted.filter(colouring.isFlagged);
    flags.setAttribute("d", flagged.map((box) => `M0 ${topOf(box)}h${WIDTH}`).join(""));
    marks.setAttribute("d", [...hits].map((box) => barPath(box, WIDTH - 7, 6)).join(""));
  }

  /** Mark the part in view, and the selected box. */
  function draw({ y, height, scale }, selected) {
    const top = clamp(toStrip(y), 0, HEIGHT - 3);
    const bottom = Math.min(toStrip(y + height / scale), HEIGHT);
    frame.setAttribute("y", top);
    frame.setAttribute("height", Math.max(bottom - top, 3));
    cursor.setAttribute("d", selected ? `M0 ${topOf(selected) + thickness(selected) / 2}h${WIDTH}` : "");
  }

  return { repaint, draw };
}
