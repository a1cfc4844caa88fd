// Keeps a lab's summary in the notebook up to date, as the anywidget of kept_summary.py.
//
// The kernel updates that output by its display id. A notebook file does not store display ids, so after a reload
// those updates reach nothing, and this writes them into the notebook instead.

function holdsSummary(output, cssClass) {
  const page = output.data["text/html"];
  return typeof page === "string" && page.startsWith(`<div class="${cssClass}">`);
}

function updateOutputs(outputs, cssClass, data) {
  for (let index = 0; index < outputs.length; index++) {
    const output = outputs.get(index);
    if (holdsSummary(output, cssClass) && output.data["text/html"] !== data["text/html"]) {
      outputs.set(index, { output_type: "display_data", data, metadata: {} });
    }
  }
}

async function updateNotebook(model) {
  // Only JupyterLab and Notebook 7 give a widget its notebook.
  const context = model.widget_manager?.context;
  await context?.ready;
  const data = model.get("bundle");
  if (!data["text/html"]) return;
  for (const cell of context?.model?.cells ?? []) {
    if (cell.outputs) updateOutputs(cell.outputs, model.get("css_class"), data);
  }
}

/** This runs once for the widget, even if its cell is too far off screen to be drawn. */
function initialize({ model }) {
  model.on("change:bundle", () => updateNotebook(model));
  updateNotebook(model);
}

/** Hide the summary for as long as the widgets are live. */
function render({ model, el }) {
  const style = document.createElement("style");
  style.textContent = `.${model.get("css_class")} { display: none; }`;
  el.append(style);
}

export default { initialize, render };
