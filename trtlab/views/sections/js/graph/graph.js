// The layer graph. graph.py makes its payload.

import { holdersOf, shownBox } from "./boxes.js";
import { createCamera } from "./camera.js";
import { createControls } from "./controls.js";
import { createEngineColouring } from "./engine_colouring.js";
import { createFinder } from "./finder.js";
import { createFolding } from "./folding.js";
import { listenToGestures } from "./gestures.js";
import { createModel } from "./model.js";
import { createOverview } from "./overview.js";
import { createScene } from "./scene.js";

const ZOOM_STEP = 1.4;
const PAN_STEP = 80;

const orderOf = (box) => (box?.isLayer ? box.id : null);

/** The layers and modules on show, in the order in which the arrow keys visit them. */
const stopsOf = (model) => model.boxes.filter((box) => !box.isTensor);

/** The next layer or module, or with a `step` of -1 the last. An input or output follows its edge. */
function boxAlong(model, box, step) {
  if (!box.isTensor) {
    const stops = stopsOf(model);
    return stops[stops.indexOf(box) + step];
  }
  if (step > 0) return box.outgoing[0]?.to;
  return box.incoming[0]?.from;
}

/** The nearest box in the same row: to the right, or with a `side` of -1 to the left. */
function boxBeside(model, box, side) {
  const candidates = model.boxes.filter((other) => other.y === box.y && (other.x - box.x) * side > 0);
  return candidates.sort((a, b) => (a.x - b.x) * side)[0];
}

/**
 * Draw a graph in `element`, which may still be hidden. `onSelect` gets the order of the layer that the
 * user selects, or null. `setTimes` takes milliseconds by order, with null for a layer that has none, and
 * optionally the `totalMs` that shares are of and the time's `name`.
 * `setTensors` takes a function from a box, "reads" or "writes",
 * and a tensor's place there, to its text at the picked shape, or to nothing where that is not known.
 * `layerLabels` are the layers' labels in full, by order, since a box has room only for a shortened one.
 * `createColouring` is for a graph that is not of an engine; engine_colouring.js says what it must give.
 */
export function createGraph(element, payload, options = {}) {
  const { onSelect, layerLabels = [], createColouring = createEngineColouring } = options;
  const model = createModel(payload, layerLabels);
  const colouring = createColouring(model, payload);
  const controls = createControls(element, payload, model, colouring);
  const scene = createScene(controls.drawing, model, colouring);
  const overview = createOverview(controls.overview, model, colouring);
  const camera = createCamera(model, redraw);
  const folding = createFolding(model, camera, showArrangement);
  const finder = createFinder(controls, model, { onFind: showMatches, onStep: choose });
  const state = { selected: null, hovered: null, hits: new Set() };
  /** The animation frame that will draw, or 0. */
  let frame = 0;
  let isHidden = true;
  /** A box to bring into view once the graph is no longer hidden. */
  let toReveal = null;

  function draw() {
    cancelAnimationFrame(frame);
    frame = 0;
    if (!camera.width) return;
    scene.draw(camera, state);
    overview.draw(camera, state.selected && shownBox(state.selected));
  }

  function redraw() {
    if (!frame) frame = requestAnimationFrame(draw);
  }

  function recolour() {
    colouring.rescale?.();
    scene.clearCaptions();
    controls.showMode();
    overview.repaint(state.hits);
    redraw();
  }

  /** Mark the boxes that the search found, and the folded modules that hide any. */
  function markHits() {
    state.hits = new Set(finder.matches.map(shownBox));
  }

  function showArrangement() {
    markHits();
    hover(null);
    recolour();
  }

  /** Bring a box into view, and open what hides it. */
  function reveal(box) {
    if (box) folding.uncover(box);
    toReveal = isHidden ? box : null;
    if (box && !isHidden) camera.reveal(box);
    redraw();
  }

  /** A selection by the user. An input, an output or a module is no layer, so it selects none elsewhere. */
  function choose(box) {
    const before = orderOf(state.selected);
    state.selected = box;
    folding.keepPreview();
    hover(null);
    controls.announce(box);
    reveal(box);
    if (orderOf(box) !== before) onSelect?.(orderOf(box));
  }

  /** Open or fold a module, and select it. */
  function toggle(module) {
    if (!module?.isModule) return;
    folding.toggle(module);
    choose(module);
  }

  /** Says whether a module was opened or folded. */
  function tap(point) {
    const box = boxAt(point);
    if (box?.isModule) toggle(box);
    else choose(box);
    return Boolean(box?.isModule);
  }

  /** Fold the selected module if it is open, or else the one around the selection. */
  function foldAround() {
    if (!state.selected) return;
    const box = shownBox(state.selected);
    toggle([box, ...holdersOf(box)].find((other) => other.isOpen));
  }

  function boxAt(point) {
    if (!point) return null;
    return model.boxAt(...camera.toGraph(...point), 2 / camera.scale);
  }

  function hover(point) {
    state.hovered = boxAt(point);
    controls.stage.classList.toggle("tl-graph-over", Boolean(state.hovered));
    controls.showTip(state.hovered, ...(point ?? []));
    redraw();
  }

  function showMatches() {
    folding.preview(finder.matches[0]);
    markHits();
    overview.repaint(state.hits);
    reveal(finder.matches[0]);
  }

  /** Select by keyboard, which also shows the tooltip. With nothing selected, start from what is in view. */
  function walk(neighbourOf, direction) {
    const current = state.selected && shownBox(state.selected);
    let box = stopsOf(model).find((stop) => stop.y >= camera.y);
    if (current) box = neighbourOf(model, current, direction) ?? current;
    if (!box) return;
    choose(box);
    controls.showTip(box, ...camera.toStage(box.x + box.width / 2, box.y));
  }

  function deselectOrLeave() {
    if (state.selected) choose(null);
    else controls.stage.blur();
  }

  const toggleSelected = () => toggle(state.selected && shownBox(state.selected));
  const zoomIn = () => camera.zoom(ZOOM_STEP);
  const zoomOut = () => camera.zoom(1 / ZOOM_STEP);
  const zoomToActualSize = () => camera.zoom(1 / camera.scale);
  const keysWithShift = {
    ArrowDown: () => camera.pan(0, PAN_STEP),
    ArrowUp: () => camera.pan(0, -PAN_STEP),
    ArrowRight: () => camera.pan(PAN_STEP, 0),
    ArrowLeft: () => camera.pan(-PAN_STEP, 0),
  };
  const keys = {
    ArrowDown: () => walk(boxAlong, 1),
    ArrowUp: () => walk(boxAlong, -1),
    ArrowRight: () => walk(boxBeside, 1),
    ArrowLeft: () => walk(boxBeside, -1),
    PageDown: () => camera.pan(0, camera.height * 0.8),
    PageUp: () => camera.pan(0, -camera.height * 0.8),
    Home: () => choose(stopsOf(model)[0] ?? null),
    End: () => choose(stopsOf(model).at(-1) ?? null),
    Enter: toggleSelected,
    " ": toggleSelected,
    Backspace: foldAround,
    Escape: deselectOrLeave,
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    0: camera.fit,
    1: zoomToActualSize,
    "/": () => controls.search.focus(),
  };
  controls.stage.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    hover(null);
    if (event.shiftKey && keysWithShift[event.key]) keysWithShift[event.key]();
    else keys[event.key]();
  });
  controls.stage.addEventListener("blur", () => hover(null));
  const clicks = {
    openAll: () => folding.setAll(true, state.selected),
    foldAll: () => folding.setAll(false, state.selected),
    shortcut: () => choose(colouring.shortcut.box()),
    zoomOut,
    zoomIn,
    fit: camera.fit,
    actual: zoomToActualSize,
  };
  for (const [name, action] of Object.entries(clicks)) controls[name].addEventListener("click", action);
  for (const [place, mode] of colouring.modes.entries()) {
    controls.modes[place].addEventListener("click", () => {
      colouring.choose(mode.name);
      recolour();
    });
  }
  listenToGestures(controls, camera, model, { onTap: tap, onHover: hover });

  function resize(width, height) {
    const isNew = !camera.width;
    const shift = (camera.width - width) / 2;
    Object.assign(camera, { width, height });
    if (isNew) camera.open();
    else camera.pan(shift, 0);
    if (toReveal) camera.reveal(toReveal);
    draw();
  }
  const observer = new ResizeObserver(() => {
    const { clientWidth, clientHeight } = controls.stage;
    isHidden = !clientWidth || !clientHeight;
    if (isHidden) return;
    resize(clientWidth, clientHeight);
    toReveal = null;
  });
  observer.observe(controls.stage);

  /** A graph whose tab was never opened still has to appear on paper. */
  function beforePrint() {
    if (camera.width) draw();
    else resize(900, 560);
  }
  window.addEventListener("beforeprint", beforePrint);
  recolour();
  controls.showOpenDims();

  return {
    setTimes(msByOrder, about) {
      colouring.setTimes(msByOrder, about);
      hover(null);
      recolour();
    },

    setTensors(boundText) {
      model.boundText = boundText;
      scene.clearCaptions();
      hover(null);
      controls.showOpenDims();
    },

    select(order) {
      const box = model.layers[order] ?? null;
      // The host may echo what the user just chose, which must not undo it or close its tooltip.
      if (!box && !state.selected?.isLayer) return;
      if (box !== state.selected) hover(null);
      state.selected = box;
      folding.keepPreview();
      reveal(box);
    },

    destroy() {
      observer.disconnect();
      window.removeEventListener("beforeprint", beforePrint);
      cancelAnimationFrame(frame);
      controls.root.remove();
    },
  };
}
