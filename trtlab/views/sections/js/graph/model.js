// The graph's data: its boxes and edges. Nothing here touches the page.

import { hasWords, searchWords } from "../parts/search.js";
import { arrange } from "./arrangement.js";
import { readBoxes, readModules } from "./boxes.js";

/** A wrapper such as "encoder" holds most of the model. Folded, it would hide the blocks that people look for. */
function isWrapper(module, layerCount) {
  return module.layers.length > layerCount / 2 && module.members.some((member) => member.isModule);
}

export function createModel(payload, layerLabels) {
  const allBoxes = readBoxes(payload, layerLabels);
  const layers = allBoxes.slice(0, payload.layers);
  const { members, modules } = readModules(payload, allBoxes);
  for (const module of modules) {
    module.isOpen = isWrapper(module, layers.length) || module.layers.length === layers.length;
  }

  const model = {
    /** Every layer, input and output, every layer by its order, and every module, on show or not. */
    allBoxes,
    layers,
    modules,
    /** What is on show. `tinted` has the layers and folded modules among the `boxes`. */
    boxes: [],
    tinted: [],
    edges: [],
    bounds: null,
    /** The host's text for a tensor at the picked shape, if it has one. */
    boundText: () => null,

    /** Lay the graph out, as is needed after any module opens or folds. */
    arrange() {
      Object.assign(model, arrange(members, allBoxes, payload.edges));
      model.tinted = model.boxes.filter((box) => !box.isTensor && !box.isOpen);
    },

    /** The dims and type of each tensor that a box "reads" or "writes". A module writes what its last layers do. */
    tensors(box, side) {
      if (box.isModule) {
        if (side === "reads") return [];
        const writers = new Set(box.outgoing.flatMap((edge) => [...edge.writers]));
        return [...writers].flatMap((layer) => model.tensors(layer, side));
      }
      const listed = payload.boxes[side][box.id] ?? [];
      const texts = listed.map((word, place) => model.boundText(box, side, place) || payload.words[word]);
      return texts.filter(Boolean);
    },

    /** The layers, inputs and outputs that hold every word of the query. "#12" finds that layer. */
    find(query) {
      const text = query.trim().toLowerCase();
      if (!text) return [];
      if (/^#\d+$/.test(text)) {
        const layer = layers[Number(text.slice(1))];
        if (layer) return [layer];
      }
      const words = searchWords(text);
      return allBoxes.filter((box) => {
        const { label, fullLabel, name, type, precision, onnx, modulePath } = box;
        box.searchText ??= [label, fullLabel, name, type, precision, onnx, modulePath].join("\n");
        return hasWords(box.searchText, words);
      });
    },

    /** The box within `slack` of a point, or null. */
    boxAt(x, y, slack) {
      const isHit = (box) =>
        Math.abs(x - box.x) <= box.width / 2 + slack && y >= box.y - slack && y <= box.y + box.height + slack;
      return model.boxes.find(isHit) ?? null;
    },
  };
  model.arrange();
  return model;
}
