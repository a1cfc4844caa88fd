// Everything known about the selected layer, at the picked shape.

function tensorList(view, title, indices = []) {
  const entry = (tensor) =>
    html(
      "li",
      {},
      html("b", {}, present([tensor.dims && readableDims(dimsText(tensor.dims)), tensor.dtype]).join(" ")),
      isKnown(tensor.size_bytes) && ` · ${size(tensor.size_bytes)}`,
      box("tl-mono", breakable(tensor.name)),
      tensor.format && box("tl-note", tensor.format),
    );
  return indices.length > 0 && [heading(title), html("ul", {}, indices.map((index) => entry(view.tensor(index))))];
}

function dimsNote(view, tensors) {
  const open = tensors.some((tensor) => tensor.dims?.includes(-1));
  return [
    tensors.some((tensor) => tensor.isBound) && `Dims are at ${view.shape.label}.`,
    open && "? is a dim that depends on the shape, and whose size was not recorded.",
  ];
}

function createDetail(view) {
  const chart = createShapeChart(view, { name: "layer", height: 200 });
  const [top, rest] = [box("tl-detail-top"), box("tl-detail-rest")];
  const json = html("pre", { class: "tl-mono", tabindex: 0, "aria-label": "Raw JSON" });
  const raw = html("details", { class: "tl-raw" }, html("summary", {}, "Raw JSON"), json);
  const element = html("div", { class: "tl-detail", role: "region", "aria-label": "Selected layer" }, top, chart.element, rest, raw);

  function draw() {
    const layer = view.rows[view.state.layer], at = view.shape;
    element.classList.toggle("tl-idle", !layer);
    chart.element.hidden = !layer;
    raw.hidden = !layer?.raw;
    if (!layer) {
      redraw(rest);
      return redraw(top, note("Select a layer to see its tensors, tactic, ONNX nodes and time against shape."));
    }
    const ms = view.msOf(layer);
    const facts = {
      Time: isKnown(ms) && `${number(ms)} ms (${at.statistic}), ${percent(view.shareOf(layer))} of all layers${view.atShape}`,
      Type: present([layer.type, layer.precision]).join(", "),
      Weights: isKnown(layer.weights_bytes) && size(layer.weights_bytes),
      Tactic: layer.tactic,
      Stream: isKnown(layer.stream) && `${layer.stream}`,
    };
    const pairs = Object.entries(facts).filter(([, text]) => text);
    redraw(
      top,
      box("tl-detail-title", heading(layer.mark + layer.label), button("Close", () => view.set({ layer: null }), { "data-key": "close" })),
      layer.name !== layer.label && box("tl-mono tl-long", breakable(layer.name)),
      html("dl", {}, pairs.map(([term, text]) => [html("dt", {}, term), html("dd", {}, text)])),
    );
    chart.draw((shape) => shape.times?.[layer.key], `${at?.statistic} ms`);
    const tensors = [...(layer.inputs ?? []), ...(layer.outputs ?? [])].map(view.tensor);
    redraw(
      rest,
      tensorList(view, "Inputs", layer.inputs),
      tensorList(view, "Outputs", layer.outputs),
      tensors.length ? note(dimsNote(view, tensors)) : !layer.type && note(NO_TENSORS),
      layer.onnx_nodes?.length > 0 && [
        heading("ONNX nodes"),
        html("ul", { class: "tl-nodes tl-long" }, layer.onnx_nodes.map((node) => html("li", { class: "tl-mono" }, node))),
      ],
    );
    json.textContent = indentJson(layer.raw || "");
  }

  return { element, draw, destroy: chart.destroy };
}
