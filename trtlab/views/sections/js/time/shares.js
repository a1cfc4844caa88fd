// The share of a node and of its parts at each of the profile's shapes, as stacked bars that pick the shape.

import { barList, legend } from "../parts/bars.js";
import { GREY } from "../parts/colours.js";
import { heading, note, present } from "../parts/dom.js";
import { counted, number, percent } from "../parts/text.js";
import { shareOf } from "../parts/totals.js";
import { byOverallShare, COLOURS, msAt, UNPLACED } from "./tree.js";

/** The node that the charts are about. For a layer, the roofline also shows those beside it. */
export function openGroup(current) {
  return current.step ? current.parent : current;
}

/** The open group's children, the largest first, with the colours that both charts give them. */
export function colouredParts({ current, shapeRuns }, drill) {
  const runs = shapeRuns.map(({ run }) => run);
  const children = drill.childrenOf(openGroup(current)).filter((child) => child.name !== UNPLACED);
  const withTime = children.filter((child) => runs.some((run) => msAt(child, run) > 0));
  const largest = byOverallShare(withTime, runs).slice(0, COLOURS.length);
  return largest.map((node, rank) => ({ node, colour: COLOURS[rank] }));
}

export function sharesAcrossShapes({ view, current, shapeRuns, parts: groupParts }) {
  if (shapeRuns.length < 2) return null;
  let parts = groupParts;
  if (current.step) parts = [groupParts.find(({ node }) => node === current) ?? { node: current, colour: GREY }];
  const isRoot = current.level === 0;
  let hasRest = false;

  const bars = shapeRuns.map(({ key, shape, run }) => {
    const ms = msAt(current, run);
    const segments = parts.map(({ node, colour }) => ({ value: msAt(node, run) / run.totalMs || 0, colour, node }));
    const rest = (ms / run.totalMs || 0) - segments.reduce((sum, segment) => sum + segment.value, 0);
    hasRest ||= rest > 1e-6;
    return {
      key,
      label: present([shape.label, shape.run_settings]).join(", "),
      title: segments.map(({ node, value }) => `${node.name}: ${percent(value)}`).join("\n"),
      parts: [...segments, { value: rest, colour: GREY }],
      cells: isRoot ? [number(ms)] : [number(ms), percent(shareOf(ms, run.totalMs))],
      picked: run === view.run,
      pick: () => view.set({ measurement: key }),
    };
  });

  // One row that is the whole run at every shape has nothing to show.
  if (isRoot && parts.length + hasRest < 2) return null;

  const entries = parts.map(({ node, colour }) => ({ label: node.name, colour }));
  if (hasRest) entries.push({ label: "the rest", colour: GREY });
  const leftOut = view.profile.shapes.length - shapeRuns.length;
  return [
    heading(isRoot ? "Shares across shapes" : `Share of ${current.name} across shapes`),
    barList("shares", isRoot ? ["ms"] : ["ms", "share"], bars),
    legend(entries),
    leftOut > 0 && note(`This leaves out ${counted(leftOut, "shape")} with another kind of time, or none.`),
  ];
}
