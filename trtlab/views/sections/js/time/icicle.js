// The top of the tree as an icicle: each cell is as wide as its share, and lies over its parts.

import { html } from "../parts/dom.js";
import { number, percent } from "../parts/text.js";
import { colourOf, msAt } from "./tree.js";

const LEVELS = 3;
/** A cell with less of the time would be thinner than its border. */
const LEAST_SHARE = 0.002;
const LEAST_LABELLED_SHARE = 0.03;
const LEAST_SHARE_FOR_PATH = 0.15;

/** A narrow cell has room for little, and the end of a module's path says most. */
function cellName(node, share) {
  if (node.step || share >= LEAST_SHARE_FOR_PATH) return node.name;
  return node.name.split("/").at(-1);
}

/** The tree table does all that a click here does, so keyboards and screen readers pass it by. */
export function icicle({ view, root, current }, drill, goTo) {
  const { run } = view;

  function cell(node, start, share) {
    const style = { left: `${100 * start}%`, width: `${100 * share}%` };
    const isMarked = node === current || (node.step && node.steps.some(view.isPicked));
    const title = `${node.name}: ${number(msAt(node, run))} ms, ${percent(share)}`;
    const attributes = { class: isMarked && "tl-current", "data-level": node.level, style, title };
    const label = share >= LEAST_LABELLED_SHARE && [
      html("span", {}, cellName(node, share)),
      html("b", {}, percent(share)),
    ];
    const element = html("div", { ...attributes, onclick: () => goTo(node) }, label);
    element.style.setProperty("--tl-cell", colourOf(node));
    return element;
  }

  function cellsBelow(parent, parentStart) {
    const cells = [];
    let start = parentStart;
    for (const node of drill.childrenAt(parent, run)) {
      const share = msAt(node, run) / run.totalMs;
      if (share >= LEAST_SHARE) {
        cells.push(cell(node, start, share));
        if (node.level < LEVELS) cells.push(...cellsBelow(node, start));
      }
      start += share;
    }
    return cells;
  }

  const cells = cellsBelow(root, 0);
  const levels = cells.reduce((most, element) => Math.max(most, Number(element.dataset.level)), 0);
  return html("div", { class: "tl-icicle", "data-levels": levels, "aria-hidden": "true" }, cells);
}
