// The store behind a study's components, which the report and the lab share.
//
//   const viewer = createViewer(payload);   // payload: views.payload.study_payload(data)
//   const part = viewer.mount(kind, element); // "picker", "layers", "tensors", "latency", "memory", "graph", "findings"
//   part.destroy();                         // or viewer.destroy() for all
//
//   viewer.state       {profile, measurement, layer, dim}; null where nothing is picked
//     profile            a profile's index
//     measurement        an index into StudyData.measurements, which is also a row of study.latency
//     layer              a layer's `order` in that profile; timed layers that the inspector lacks come after
//     dim                the label of the dim that charts run along, or null for the best one
//   viewer.set(partial)  A measurement brings its profile. A profile brings the same shape or else its opt,
//                        and drops the layer. What does not exist is ignored.
//   viewer.subscribe(fn) calls fn(state) after each change of state, and returns a function that stops it.
//   viewer.update(payload) takes measurements_payload(data) as shapes of the same engine arrive, and keeps
//                        the picked shape and layer. It also takes a whole study_payload, of any engine.
//
// The host sets --tl-bg, --tl-fg, --tl-muted, --tl-line, --tl-panel and --tl-accent on an ancestor. Elements
// may be hidden or detached when they are mounted, and a page may hold several viewers.

const MOUNTS = {
  picker: mountPicker, layers: mountLayers, tensors: mountTensors, latency: mountLatency, memory: mountMemory,
  graph: mountGraph, findings: mountFindings,
};
const NO_PROFILE = { index: null, shapes: [], default: null, dims: [], unlisted: [], tensor_names: [] };
const NO_STRUCTURE = { layers: [], views: [], opaque: false };

// What the components read: the payload as the state picks from it.
function createView(payload, state, set) {
  let cached = {};
  const ofProfile = () => {
    if (cached.profile !== view.profile || cached.structure !== view.structure) {
      const { profile, structure } = view, listed = structure.layers.length;
      const rows = [...structure.layers, ...profile.unlisted].map((layer, key) => ({
        ...layer, key, order: key < listed ? key : null, mark: key < listed ? `#${key} ` : "",
      }));
      cached = { profile, structure, rows, places: new Map(profile.tensor_names.map((name, at) => [name, at])) };
    }
    return cached;
  };
  const view = {
    engine: payload.engine, measured: payload.measured, state, set, printing: matchMedia("print"),
    get name() { return view.engine.name; },
    get source() { return view.measured.source; },
    get profile() { return view.measured.profiles.find((item) => item.index === state.profile) ?? NO_PROFILE; },
    get structure() { return view.engine.profiles[state.profile] ?? NO_STRUCTURE; },
    get shapes() { return view.profile.shapes.map((key) => ({ ...view.measured.shapes[key], key })); },
    get shape() { return view.measured.shapes[state.measurement] ?? null; },
    get atShape() { return view.shape?.shape ? ` at ${view.shape.label}` : ""; },
    get where() { return `profile ${state.profile}${view.atShape}`; },
    get rows() { return ofProfile().rows; },
    get movingDims() {
      const dims = view.profile.dims.map((dim, place) => ({ ...dim, place }));
      return dims.filter((dim) => dim.lines.some((line) => line.shapes.length > 1));
    },
    get dim() {
      const dims = view.movingDims;
      const isLined = (dim) => dim.lines.some((line) => line.shapes.length > 1 && line.shapes.includes(state.measurement));
      return dims.find((dim) => dim.label === state.dim) ?? dims.find(isLined) ?? dims[0] ?? null;
    },
    msOf: (row) => view.shape?.times?.[row.key] ?? null,
    shareOf: (row) => (isKnown(view.msOf(row)) && view.shape.layer_sum_ms ? view.msOf(row) / view.shape.layer_sum_ms : null),
    tensor(index) {
      const seen = view.structure.views[index], bits = view.engine.bits[seen.dtype];
      const bound = seen.own && view.shape?.tensor_dims[ofProfile().places.get(seen.name)];
      const dims = bound || seen.dims, isSized = bits && dims?.every((dim) => dim >= 0);
      const bytes = isSized ? Math.ceil(dims.reduce((all, dim) => all * dim, bits) / 8) : null;
      return { ...seen, dims, isBound: Boolean(bound), size_bytes: bytes };
    },
  };
  return view;
}

function createViewer(payload) {
  const state = { profile: null, measurement: null, layer: null, dim: null };
  const parts = new Set(), listeners = new Set(), view = createView(payload, state, set);
  const drawAll = () => parts.forEach((part) => part.draw());
  let isPicked = false;
  const findShape = (profile, shape) => profile.shapes.find((key) => view.measured.shapes[key].shape === shape);

  function settle(wanted, shape) {
    const { profiles, shapes } = view.measured, before = state.profile;
    const named = (index) => profiles.find((item) => item.index === index);
    const picked = shapes[wanted.measurement];
    const profile = named(picked?.profile) ?? named(wanted.profile) ?? named(before) ?? named(shapes[0]?.profile) ?? profiles[0] ?? NO_PROFILE;
    const kept = profile.index === before && view.shape?.profile === before && view.shape.shape === shape;
    state.profile = profile.index;
    state.measurement = picked ? wanted.measurement : kept ? state.measurement : (findShape(profile, shape) ?? profile.default);
    const layer = "layer" in wanted ? wanted.layer : profile.index === before ? state.layer : null;
    state.layer = view.rows[layer] ? layer : null;
    if ("dim" in wanted) state.dim = wanted.dim;
  }

  function change(wanted, next) {
    const before = JSON.stringify(state), { measurement } = state;
    // Until somebody picks a shape, the pick follows the default as measurements arrive.
    const shape = isPicked || !next ? view.shape?.shape : undefined;
    if (next?.engine) Object.assign(state, { layer: null, measurement: null });
    if (next) Object.assign(view, { engine: next.engine ?? view.engine, measured: next.measured });
    settle(wanted, shape);
    isPicked ||= !next && state.measurement !== measurement;
    const hasMoved = JSON.stringify(state) !== before;
    if (hasMoved || next) drawAll();
    if (hasMoved) [...listeners].forEach((listener) => listener({ ...state }));
  }

  function set(partial) {
    change(partial);
  }

  function mount(kind, element) {
    if (!Object.hasOwn(MOUNTS, kind)) throw new Error(`There is no view "${kind}". The views are: ${Object.keys(MOUNTS).join(", ")}.`);
    // The "ignore" classes keep a notebook's MathJax from typesetting a name such as $x_{1}$.
    const root = html("div", { class: "tl-view tex2jax_ignore mathjax_ignore", "data-view": kind });
    element.replaceChildren(root);
    const { draw, destroy: release } = MOUNTS[kind](view, root);
    const part = { draw, destroy() { parts.delete(part); release?.(); root.remove(); } };
    parts.add(part);
    draw();
    return { destroy: part.destroy };
  }

  settle({});
  view.printing.addEventListener("change", drawAll);
  return {
    state, set, mount,
    update: (next) => change({}, next),
    subscribe(listener) { listeners.add(listener); return () => listeners.delete(listener); },
    destroy() {
      parts.forEach((part) => part.destroy());
      listeners.clear();
      view.printing.removeEventListener("change", drawAll);
    },
  };
}
