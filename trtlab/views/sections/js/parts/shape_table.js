// A table with a row per measured shape, of the picked profile or of all.

import { heading, html } from "./dom.js";
import { createTable } from "./table.js";

/** A static profile's one shape is its min, its opt and its max. */
function pointText(point) {
  return point === "min,opt,max" ? "opt" : point;
}

/** `figures` are the columns after the shape's own. The table is hidden unless `hasFigures()`. */
export function createShapeTable(view, { name, title, figures, hasFigures }) {
  const allProfiles = html("input", { type: "checkbox", onchange: draw });
  const toggle = html("label", { class: "tl-field" }, allProfiles, "All profiles");
  const table = createTable(view, {
    name,
    noun: "shape",
    pageSize: 50,
    printsEveryPage: true,
    tools: [toggle],
    pick: (row) => view.set({ measurement: row.key }),
    searchText: (row) => [row.label, row.shape, row.point, row.caution].join(" "),
  });
  table.element.prepend(heading(title));

  function draw() {
    const hasSeveralProfiles = view.measured.profiles.length > 1;
    toggle.hidden = !hasSeveralProfiles;
    // Paper has no picker, so it gets every profile.
    const showsAll = allProfiles.checked || (view.isPrinting() && hasSeveralProfiles);
    const columns = [
      { key: "profile", heading: "profile", numeric: true, rising: true, csvOnly: !showsAll },
      { key: "shape", csvOnly: true },
      { key: "label", heading: "shape", picks: true, clipped: true },
      { key: "point", heading: "point", write: pointText },
      ...figures,
    ];
    let rows = view.measured.shapes.map((shape, key) => ({ ...shape, key }));
    if (!showsAll) rows = rows.filter((row) => row.profile === view.state.profile);
    if (!hasFigures()) rows = [];
    table.show(rows, columns, view.state.measurement);
  }

  return { element: table.element, draw };
}
