// The payload as boxes: one for each layer, input, output and module, whether it is on show or not.

/** A box for each layer, input and output. Its index in the result is its `id`. */
export function readBoxes(payload, layerLabels) {
  const { words, boxes: columns } = payload;
  return columns.kind.map((kind, id) => ({
    id,
    kind: words[kind],
    isLayer: id < payload.layers,
    isTensor: id >= payload.layers,
    name: columns.name[id],
    label: columns.label[id],
    fullLabel: layerLabels[id] ?? columns.name[id],
    type: words[columns.type[id]],
    precision: words[columns.precision[id] ?? 0],
    onnx: columns.onnx[id] ?? "",
    modulePath: words[columns.module[id] ?? 0],
    /** The box of the module that holds it, or null at the top level. */
    parent: null,
  }));
}

/** A module's path within the module that holds it. */
function shortName(path, parent) {
  if (path === null) return "No module, no tensors";
  if (!parent) return path;
  return path.slice(parent.modulePath.length + 1);
}

/** Where a box holds only a part of its module, say so, and give it the `wholeModule`: all its layers. */
function markParts(modules, boxes) {
  const layersByPath = new Map(modules.map((module) => [module.modulePath, []]));
  for (const box of boxes) {
    for (let path = box.modulePath; path; path = path.slice(0, Math.max(path.lastIndexOf("/"), 0))) {
      layersByPath.get(path)?.push(box);
    }
  }
  for (const module of modules) {
    const layers = layersByPath.get(module.modulePath);
    if (layers.length <= module.layers.length) continue;
    module.wholeModule = layers;
    module.label += " (part)";
  }
}

/** The top level's `members`, and all the `modules`, each before those within it. */
export function readModules(payload, boxes) {
  const modules = [];

  function readMember(listed, parent) {
    if (typeof listed === "number") return Object.assign(boxes[listed], { parent });
    const module = { kind: "module", isModule: true, isOpen: false, modulePath: listed.path, parent };
    modules.push(module);
    module.label = shortName(listed.path, parent);
    module.fullLabel = listed.path ?? module.label;
    module.members = listed.members.map((member) => readMember(member, module));
    module.layers = module.members.flatMap((member) => member.layers ?? member);
    module.precisions = [...new Set(module.layers.map((layer) => layer.precision))].filter(Boolean).sort();
    return module;
  }

  const layers = payload.tree?.map((listed) => readMember(listed, null)) ?? boxes.slice(0, payload.layers);
  markParts(modules, boxes);
  const ofKind = (kind) => boxes.filter((box) => box.kind === kind);
  return { members: [...ofKind("input"), ...layers, ...ofKind("output")], modules };
}

/** The modules that hold a box, from the innermost out. */
export function holdersOf(box) {
  const holders = [];
  for (let module = box.parent; module; module = module.parent) holders.push(module);
  return holders;
}

/** The box itself, or the folded module that hides it. */
export function shownBox(box) {
  return holdersOf(box).findLast((module) => !module.isOpen) ?? box;
}
