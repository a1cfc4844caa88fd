// The views of an engine's structure: the layer table with its detail pane, the tensor table and the graph.

const NO_LAYERS = "No layers are listed. trtlab.explore lists them, and so does trtexec with --exportLayerInfo.";
const NAMES_ONLY = "Only the names of timed layers are known; trtexec with --exportLayerInfo adds the rest.";
const NO_TENSORS = "No tensors are listed. An engine built with --profilingVerbosity=detailed lists them.";
const NO_TIMES =
  "No per-layer times were measured here. trtlab.explore measures them, and so does trtexec with --exportProfile.";

const timesNote = (view) =>
  `Layer times ${view.measured.origin.layer_ms}, so they need not sum to the latency of a whole run.`;
const opaqueNote = (view) =>
  view.structure.opaque && "A Myelin layer is a whole fused subgraph; TensorRT 10 and later show its kernels.";

function layerColumns(view) {
  const at = view.shape, statistic = at?.statistic ?? "median";
  const most = (at?.times ?? []).reduce((largest, ms) => Math.max(largest, ms ?? 0), 0);
  const names = (side) => (row) => row[side]?.map((index) => view.structure.views[index].name).join("; ");
  const meter = (row) => html("span", { class: "tl-meter" }, html("span", { style: { width: `${(100 * view.msOf(row)) / (most || 1)}%` } }));
  return [
    { key: "profile", csvOnly: true, value: () => view.state.profile },
    { key: "shape", csvOnly: true, value: () => at?.shape },
    { key: "order", heading: "#", numeric: true, rising: true },
    { key: "name", heading: "layer", wide: true, picks: true, cell: (row) => breakable(row.label) },
    { key: `${statistic}_ms`, heading: `${statistic} ms`, numeric: true, value: view.msOf, write: number },
    { key: "share", heading: "share", numeric: true, value: view.shareOf, cell: (row) => [meter(row), percent(view.shareOf(row))] },
    { key: "type", heading: "type", filter: true, clipped: true },
    { key: "precision", heading: "precision", filter: true },
    { key: "output_dims", heading: "output", write: readableDims, csvOnly: isKnown(view.state.layer),
      value: (row) => (row.outputs?.length ? dimsText(view.tensor(row.outputs[0]).dims) : null) },
    { key: "weights_bytes", heading: "weights", numeric: true, write: size, csvOnly: isKnown(view.state.layer) },
    { key: "tactic", csvOnly: true },
    { key: "inputs", csvOnly: true, value: names("inputs") },
    { key: "outputs", csvOnly: true, value: names("outputs") },
    { key: "onnx_nodes", csvOnly: true, value: (row) => row.onnx_nodes?.join("; ") },
  ];
}

function mountLayers(view, root) {
  const tensorNames = (row) => [...(row.inputs ?? []), ...(row.outputs ?? [])].map((index) => view.structure.views[index].name);
  const table = createTable(view, {
    name: "layers", noun: "layer", pageSize: 20,
    pick: (row) => view.set({ layer: row.key }),
    searchText: (row) => [row.mark, row.name, row.type, row.precision, row.tactic, row.onnx_nodes, tensorNames(row)].join(" "),
  });
  const detail = createDetail(view), [top, notes] = [box("tl-top"), box("tl-notes")];
  const split = box("tl-split", table.element, detail.element);
  root.append(top, split, notes);

  function draw() {
    const { rows, shape } = view;
    split.hidden = !rows.length;
    redraw(top, rows.length ? heading(`Layers of ${view.where}`) : absent(NO_LAYERS));
    table.show(rows, layerColumns(view), view.state.layer);
    detail.draw();
    redraw(notes, rows.length > 0 && note(
      `${view.source}.`,
      view.structure.layers.length ? `Layers ${view.engine.origin}; precision computed from their types.` : NAMES_ONLY,
      shape?.times ? timesNote(view) : NO_TIMES,
      opaqueNote(view),
    ));
  }

  return { draw, destroy: detail.destroy };
}

function mountTensors(view, root) {
  const table = createTable(view, {
    name: "tensors", noun: "tensor", pageSize: 15,
    searchText: (row) => [row.name, row.role, row.dtype, row.format, dimsText(row.dims)].join(" "),
  });
  const notes = box("tl-notes");
  root.append(table.element, notes);

  function draw() {
    const own = view.structure.views.map((_, index) => view.tensor(index)).filter((tensor) => tensor.own);
    const rows = [...new Map(own.map((tensor) => [tensor.name, tensor])).values()];
    table.show(rows, [
      { key: "profile", csvOnly: true, value: () => view.state.profile },
      { key: "shape", csvOnly: true, value: () => view.shape?.shape },
      { key: "name", heading: "tensor", wide: true, write: breakable },
      { key: "role", heading: "role", filter: true },
      { key: "dtype", heading: "type", filter: true },
      { key: "dims", heading: "dims", value: (row) => dimsText(row.dims), write: readableDims },
      { key: "size_bytes", heading: "size", numeric: true, write: size },
      { key: "format", heading: "format", clipped: true },
    ]);
    const origin = `${view.source}. Tensors ${view.engine.origin}; sizes computed from the dims and type, without padding.`;
    redraw(notes, rows.length ? note(origin, dimsNote(view, rows)) : absent(NO_TENSORS));
  }

  return { draw };
}

function boundText(view) {
  const ends = new Map(view.shape?.io_dims.map((end) => [end.name, end]));
  return (box, side, at) => {
    const seen = () => view.tensor(view.structure.layers[box.id][side === "reads" ? "inputs" : "outputs"][at]);
    const tensor = box.isLayer ? seen() : ends.get(box.name);
    return tensor && (tensor.isBound || !box.isLayer) && present([tensor.dims.join("×"), tensor.dtype]).join(" ");
  };
}

function mountGraph(view, root) {
  const [holder, notes] = [box("tl-graph-holder"), box("tl-notes")];
  let graph = null, drawn = {};
  root.append(holder, notes);

  function draw() {
    const { graph: payload, layers } = view.structure, times = view.shape?.times ?? null;
    const layer = isKnown(view.state.layer) && view.state.layer < layers.length ? view.state.layer : null;
    if (payload !== drawn.payload) {
      graph?.destroy();
      holder.replaceChildren();
      const onSelect = (order) => view.set({ layer: (drawn.layer = order ?? null) });
      graph = payload ? createGraph(holder, payload, { onSelect }) : null;
      drawn = { layer: null };
    }
    if (times !== drawn.times) graph?.setTimes(times);
    if (view.shape !== drawn.shape) graph?.setTensors(boundText(view));
    if (layer !== drawn.layer) graph?.select(layer);
    drawn = { payload, times, layer, shape: view.shape };
    redraw(notes, graph ? note(`The layers of ${view.where}.`, times ? timesNote(view) : NO_TIMES) : absent(NO_LAYERS));
  }

  return { draw, destroy: () => graph?.destroy() };
}
