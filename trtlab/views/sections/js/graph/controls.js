// What surrounds the drawing: the toolbar, the legend, the tooltip and the footer. Names only become text.

import { html } from "../parts/dom.js";
import { counted } from "../parts/text.js";
import { addSvg, heatPaint } from "./paths.js";

const LISTED_LINES = 6;
const LONGEST_TITLE = 240;
const KEYS = "Graph. Arrow keys select, and pan with Shift. Plus and minus zoom, and 0 fits.";
const MODULE_KEYS = "Enter opens or folds a module, and Backspace folds the one around the selection.";
const HINT = "Drag, or click and scroll, to pan · Ctrl+scroll zooms · arrow keys select";
const MODULE_HINT = "click or Enter opens a module · Backspace folds";

/** Add an element to `parent`. graph.css knows it as tl-graph-`name`, if a name is given. */
function add(parent, tag, name, text, attributes = {}) {
  return parent.appendChild(html(tag, { class: name ? `tl-graph-${name}` : null, ...attributes }, text));
}

function addGroup(toolbar, label) {
  return add(toolbar, "div", "group", "", { role: "group", "aria-label": label });
}

function addButton(parent, text, label) {
  return add(parent, "button", "button", text, { type: "button", title: label, "aria-label": label });
}

/** An entry of the legend. Several paints make a scale, and none an empty square. */
function addKey(legend, text, paints) {
  const entry = add(legend, "span", "key");
  const wholeWidth = paints.length > 1 ? 120 : 12;
  const swatch = addSvg(entry, "svg", "swatch", { width: wholeWidth, height: 12 });
  const width = wholeWidth / paints.length;
  for (const [index, { colour, tint }] of paints.entries()) {
    addSvg(swatch, "rect", "", { x: index * width, width, height: 12, fill: colour, "fill-opacity": tint });
  }
  add(entry, "span", "", text);
  return entry;
}

function firstLines(lines) {
  if (lines.length <= LISTED_LINES) return lines.join("\n");
  return [...lines.slice(0, LISTED_LINES), `and ${lines.length - LISTED_LINES} more`].join("\n");
}

function clipped(name) {
  if (name.length <= LONGEST_TITLE) return name;
  return `${name.slice(0, LONGEST_TITLE)}…`;
}

function boxTitle(box) {
  const title = clipped(box.fullLabel);
  return box.isLayer ? `#${box.id} ${title}` : title;
}

function moduleFacts(model, colouring, module) {
  const { noun } = colouring;
  const facts = [
    ["Holds", counted(module.layers.length, noun)],
    ...colouring.facts(module.layers),
    [module.isOpen ? "Open" : "Folded", `Click or press Enter to ${module.isOpen ? "fold" : "open"} it`],
    ["Precision", module.precisions.join(", ")],
    ["Writes", firstLines(model.tensors(module, "writes"))],
  ];
  if (module.wholeModule) {
    const [[, figure]] = colouring.facts(module.wholeModule);
    facts.push(["A part", `Other ${noun}s come between this part and the rest of the module`]);
    facts.push(["All parts", `${counted(module.wholeModule.length, noun)}\n${figure}`]);
  }
  return facts;
}

function layerOrTensorFacts(model, colouring, box) {
  return [
    [box.isLayer ? "Type" : "Tensor", box.type],
    ["Precision", box.precision],
    ...colouring.facts([box]),
    ["Module", clipped(box.modulePath)],
    ["Reads", firstLines(model.tensors(box, "reads"))],
    [box.isLayer ? "Writes" : "Holds", firstLines(model.tensors(box, "writes"))],
    ["ONNX", firstLines(box.onnx.split("\n"))],
    ["Name", box.name !== box.fullLabel && clipped(box.name)],
  ];
}

/** What is known of a box, as pairs of heading and text. */
function boxFacts(model, colouring, box) {
  const describe = box.isModule ? moduleFacts : layerOrTensorFacts;
  return describe(model, colouring, box).filter(([, text]) => text);
}

/** Where a tooltip of this size starts: after the pointer if there is room, and otherwise before it. */
function tipStart(pointer, size, room) {
  const fitsAfter = pointer + 14 + size < room;
  return Math.max(fitsAfter ? pointer + 14 : pointer - 14 - size, 4);
}

const hasOpenDim = (tensorText) => /(^|×)\?/.test(tensorText);

export function createControls(element, payload, model, colouring) {
  // The attribute keeps JupyterLab from taking our keys as its own shortcuts.
  const root = add(element, "div", "", "", { class: "tl-graph", "data-lm-suppress-shortcuts": "true" });
  const bar = add(root, "div", "toolbar");
  const modes = addGroup(bar, "Colour by");
  const finder = addGroup(bar, "Search");
  const hasModules = model.modules.length > 0;
  const folds = addGroup(bar, "Modules");
  folds.hidden = !hasModules;
  const zooms = addGroup(bar, "Zoom");
  const legend = add(root, "div", "legend");
  const body = add(root, "div", "body");
  const stage = add(body, "div", "stage", "", {
    tabindex: 0,
    role: "application",
    "aria-label": hasModules ? `${KEYS} ${MODULE_KEYS}` : KEYS,
  });
  const parts = {
    root,
    stage,
    drawing: addSvg(stage, "svg", "drawing", { "aria-hidden": "true" }),
    overview: addSvg(body, "svg", "overview", { "aria-hidden": "true" }),
    /** A button for each of the colouring's modes. */
    modes: colouring.modes.map(({ text }) => addButton(modes, text, `Colour by ${text.toLowerCase()}`)),
    search: add(finder, "input", "search", "", {
      type: "search",
      placeholder: "Find a name, type or ONNX node",
      "aria-label": "Find in the graph",
    }),
    previous: addButton(finder, "↑", "Previous match"),
    next: addButton(finder, "↓", "Next match"),
    count: add(finder, "span", "count", "", { role: "status" }),
    openAll: addButton(folds, "Open all", "Open all modules"),
    foldAll: addButton(folds, "Fold all", "Fold all modules"),
    shortcut: addButton(zooms, colouring.shortcut.text, colouring.shortcut.label),
    zoomOut: addButton(zooms, "−", "Zoom out"),
    zoomIn: addButton(zooms, "+", "Zoom in"),
    fit: addButton(zooms, "Fit", "Fit the whole graph"),
    actual: addButton(zooms, "100%", "Zoom to actual size"),
  };
  const tip = add(stage, "div", "tip", "", { role: "tooltip", hidden: "" });
  const spoken = add(root, "div", "spoken", "", { "aria-live": "polite" });
  if (!payload.layers) add(stage, "div", "empty", "This study lists no layers for this profile.");
  const footer = add(root, "div", "footer");
  const about = add(footer, "span", "", `${counted(payload.layers, colouring.noun)} · `);
  add(about, "span", "origin", payload.origin);
  const openDims = add(about, "span");
  add(footer, "span", "hint", hasModules ? `${HINT} · ${MODULE_HINT}` : HINT);
  add(
    footer,
    "span",
    "printed",
    `The strip on the right is the whole ${colouring.whole}; its frame marks the part shown.`,
  );
  for (const note of payload.notes) add(footer, "span", "note", note);

  function drawLegend() {
    legend.replaceChildren();
    const { title, scale, keys, unknown, flag } = colouring.legend();
    add(legend, "span", "", title);
    if (scale) {
      const paints = Array.from({ length: 24 }, (_, step) => heatPaint(step / 23));
      addKey(legend, scale[1], paints).prepend(scale[0]);
    }
    for (const [text, colour] of keys) addKey(legend, text, [{ colour, tint: 1 }]);
    if (model.tinted.some((box) => !colouring.paint(box))) addKey(legend, unknown, []);
    if (flag) addKey(legend, flag, []).classList.add("tl-graph-ringed");
    if (model.tinted.some((box) => box.kind === "unlinked")) {
      addKey(legend, "shares no tensor", []).classList.add("tl-graph-dashed");
    }
  }

  return {
    ...parts,

    showOpenDims() {
      const tensorsOf = (box) => [...model.tensors(box, "reads"), ...model.tensors(box, "writes")];
      const isAny = payload.words.some(hasOpenDim) && model.allBoxes.some((box) => tensorsOf(box).some(hasOpenDim));
      openDims.textContent = isAny ? " · ? is a dim that depends on the shape, and whose size was not recorded" : "";
    },

    showMode() {
      for (const [place, mode] of colouring.modes.entries()) {
        parts.modes[place].setAttribute("aria-pressed", colouring.mode() === mode.name);
        parts.modes[place].disabled = !mode.isKnown();
      }
      parts.shortcut.disabled = !colouring.shortcut.box();
      drawLegend();
    },

    /** Describe a box beside the point `x`, `y` of the stage, or hide the tooltip. */
    showTip(box, x, y) {
      tip.hidden = !box;
      if (!box) return;
      tip.replaceChildren();
      add(tip, "div", "tip-title", boxTitle(box));
      for (const [name, value] of boxFacts(model, colouring, box)) {
        add(tip, "span", "tip-key", name);
        add(tip, "span", "", value);
      }
      tip.style.left = `${tipStart(x, tip.offsetWidth, stage.clientWidth)}px`;
      tip.style.top = `${tipStart(y, tip.offsetHeight, stage.clientHeight)}px`;
    },

    /** Tell a screen reader what is selected. */
    announce(box) {
      if (!box) {
        spoken.textContent = "";
        return;
      }
      const mainFacts = boxFacts(model, colouring, box).slice(0, 3);
      spoken.textContent = [boxTitle(box), ...mainFacts.map((fact) => fact.join(" "))].join(". ");
    },
  };
}
