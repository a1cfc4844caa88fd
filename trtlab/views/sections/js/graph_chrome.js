// What surrounds the drawing: the toolbar, the legend, the tooltip and the footer. Names only become text.

function graphChrome(element, payload, model) {
  function add(parent, tag, name, text, attributes = {}) {
    const node = parent.appendChild(document.createElement(tag));
    if (name) node.className = `tl-graph-${name}`;
    if (text) node.textContent = text;
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    return node;
  }
  const group = (label) => add(bar, "div", "group", "", { role: "group", "aria-label": label });
  const button = (parent, text, label) =>
    add(parent, "button", "button", text, { type: "button", title: label, "aria-label": label });

  // The attribute keeps JupyterLab from taking our keys as its own shortcuts.
  const root = add(element, "div", "", "", { class: "tl-graph", "data-lm-suppress-shortcuts": "true" });
  const bar = add(root, "div", "toolbar");
  const modes = group("Colour by"), finder = group("Search"), zooms = group("Zoom");
  const legend = add(root, "div", "legend");
  const body = add(root, "div", "body");
  const stage = add(body, "div", "stage", "", {
    tabindex: 0,
    role: "application",
    "aria-label": "Layer graph. Arrow keys select layers, and pan with Shift. Plus and minus zoom, and 0 fits.",
  });
  const parts = {
    root, stage,
    svg: graphSvg(stage, "svg", "drawing", { "aria-hidden": "true" }),
    overview: graphSvg(body, "svg", "overview", { "aria-hidden": "true" }),
    time: button(modes, "Time", "Colour by time"),
    precision: button(modes, "Precision", "Colour by precision"),
    search: add(finder, "input", "search", "", {
      type: "search", placeholder: "Find a name, type or ONNX node", "aria-label": "Find in the graph",
    }),
    previous: button(finder, "↑", "Previous match"),
    next: button(finder, "↓", "Next match"),
    count: add(finder, "span", "count", "", { role: "status" }),
    slowest: button(zooms, "Slowest", "Go to the slowest layer"),
    zoomOut: button(zooms, "−", "Zoom out"),
    zoomIn: button(zooms, "+", "Zoom in"),
    fit: button(zooms, "Fit", "Fit the whole graph"),
    actual: button(zooms, "100%", "Zoom to actual size"),
  };
  const tip = add(stage, "div", "tip", "", { role: "tooltip", hidden: "" });
  const spoken = add(root, "div", "spoken", "", { "aria-live": "polite" });
  if (!payload.layers) add(stage, "div", "empty", "This study lists no layers for this profile.");
  const footer = add(root, "div", "footer");
  const size = `${payload.layers.toLocaleString("en-US")} layer${payload.layers === 1 ? "" : "s"}`;
  const about = add(footer, "span", "", `${size} · `);
  add(about, "span", "origin", payload.origin);
  const openDims = add(about, "span");
  add(footer, "span", "hint", "Drag, or click and scroll, to pan · Ctrl+scroll zooms · arrow keys select");
  add(footer, "span", "printed", "The strip on the right is the whole engine; its frame marks the part shown.");
  for (const note of payload.notes) add(footer, "span", "note", note);

  function key(text, paints) {
    const entry = add(legend, "span", "key");
    const swatch = graphSvg(entry, "svg", "swatch", { width: paints.length > 1 ? 120 : 12, height: 12 });
    const width = paints.length > 1 ? 120 / paints.length : 12;
    paints.forEach(({ colour, tint }, index) => {
      graphSvg(swatch, "rect", "", { x: index * width, width, height: 12, fill: colour, "fill-opacity": tint });
    });
    add(entry, "span", "", text);
    return entry;
  }

  function facts(box) {
    const some = (items) => items.slice(0, 6).join("\n") + (items.length > 6 ? `\nand ${items.length - 6} more` : "");
    const time = box.ms === null ? "" : `${graphMs(box.ms)}, ${model.share(box)} of all layers' time`;
    return [
      [box.isLayer ? "Type" : "Tensor", box.type],
      ["Precision", box.precision],
      ["Time", time],
      ["Reads", some(model.tensors(box, "reads"))],
      [box.isLayer ? "Writes" : "Holds", some(model.tensors(box, "writes"))],
      ["ONNX", box.onnx && some(box.onnx.split("\n"))],
    ].filter(([, value]) => value);
  }
  const title = (box) => (box.isLayer ? `#${box.id} ` : "") + box.name.slice(0, 240) + (box.name.length > 240 ? "…" : "");

  return {
    ...parts,

    showOpenDims() {
      const isOpen = (text) => /(^|×)\?/.test(text);
      const has = (box) => ["reads", "writes"].some((side) => model.tensors(box, side).some(isOpen));
      const isAny = payload.words.some(isOpen) && model.boxes.some(has);
      openDims.textContent = isAny ? " · ? is a dim that depends on the shape, and whose size was not recorded" : "";
    },

    showMode() {
      for (const mode of ["time", "precision"]) parts[mode].setAttribute("aria-pressed", model.mode === mode);
      parts.time.disabled = parts.slowest.disabled = !model.slowest;
      legend.replaceChildren();
      if (model.mode === "time") {
        add(legend, "span", "", "Layer time");
        key(graphMs(model.slowest.ms), Array.from({ length: 24 }, (_, step) => graphHeat(step / 23))).prepend("0");
      } else {
        add(legend, "span", "", "Precision, from the types of weights and tensors");
        for (const [name, colour] of Object.entries(payload.colours)) key(name, [{ colour, tint: 1 }]);
      }
      if (model.layers.some((box) => !model.paint(box))) key(model.mode === "time" ? "not timed" : "not known", []);
      if (model.layers.some((box) => box.kind === "unlinked")) {
        key("shares no tensor", []).classList.add("tl-graph-dashed");
      }
    },

    /** Describe a box beside the point `x`, `y` of the stage, or hide the tooltip. */
    showTip(box, x, y) {
      tip.hidden = !box;
      if (!box) return;
      tip.replaceChildren();
      add(tip, "div", "tip-title", title(box));
      for (const [name, value] of facts(box)) {
        add(tip, "span", "tip-key", name);
        add(tip, "span", "", value);
      }
      const place = (at, size, room) => Math.max(at + 14 + size < room ? at + 14 : at - 14 - size, 4);
      tip.style.left = `${place(x, tip.offsetWidth, stage.clientWidth)}px`;
      tip.style.top = `${place(y, tip.offsetHeight, stage.clientHeight)}px`;
    },

    announce(box) {
      spoken.textContent = box ? [title(box), ...facts(box).slice(0, 3).map((fact) => fact.join(" "))].join(". ") : "";
    },
  };
}
