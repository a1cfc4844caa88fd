// The Graph section: the picked profile's layers, kept in step with the picked shape and layer.

import { createGraph } from "./graph/graph.js";
import { absent, box, note, present, redraw } from "./parts/dom.js";
import { NO_LAYERS, timesNote } from "./parts/notes.js";

/** What the graph's `setTensors` takes: it gives a tensor's dims and type at the picked shape, if known. */
function tensorTextAtShape(view) {
  const ioByName = new Map(view.shape?.io_dims.map((tensor) => [tensor.name, tensor]));

  function boundTensor(graphBox, side, place) {
    if (graphBox.isTensor) return ioByName.get(graphBox.name);
    const layer = view.structure.layers[graphBox.id];
    const indices = side === "reads" ? layer.inputs : layer.outputs;
    const tensor = view.tensor(indices[place]);
    return tensor.isBound ? tensor : null;
  }

  return (graphBox, side, place) => {
    const tensor = boundTensor(graphBox, side, place);
    if (!tensor) return null;
    return present([tensor.dims.join("×"), tensor.dtype]).join(" ");
  };
}

export function mount(view, root) {
  const holder = box("tl-graph-holder");
  const notes = box("tl-notes");
  root.append(holder, notes);
  let graph = null;
  /** What the graph was last given, so that only changes are passed on. */
  let drawn = {};

  function onSelect(order) {
    drawn.layer = order;
    view.set({ layer: order });
  }

  function replaceGraph(payload) {
    graph?.destroy();
    holder.replaceChildren();
    const layerLabels = view.structure.layers.map((layer) => layer.label);
    graph = payload ? createGraph(holder, payload, { onSelect, layerLabels }) : null;
    drawn = { payload, layer: null };
  }

  function updateGraph() {
    const { shape } = view;
    const times = shape?.times ?? null;
    // A timed layer that the inspector did not list has no box.
    const layer = view.rows[view.state.layer]?.order ?? null;
    if (times !== drawn.times) {
      const name = view.timeWords.replace(/^./, (letter) => letter.toUpperCase());
      graph.setTimes(times, { totalMs: shape?.times_sum_ms, name });
    }
    if (shape !== drawn.shape) graph.setTensors(tensorTextAtShape(view));
    if (layer !== drawn.layer) graph.select(layer);
    Object.assign(drawn, { times, shape, layer });
  }

  function draw() {
    if (view.structure.graph !== drawn.payload) replaceGraph(view.structure.graph);
    if (!graph) {
      redraw(notes, absent(NO_LAYERS));
      return;
    }
    updateGraph();
    redraw(notes, note(`The layers of ${view.where}.`, timesNote(view)));
  }

  // The picked layer may have been folded away since it was picked.
  const reveal = () => graph?.select(drawn.layer);
  return { draw, reveal, destroy: () => graph?.destroy() };
}
