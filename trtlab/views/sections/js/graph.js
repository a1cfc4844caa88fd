// The layer graph. trtlab.views.graph makes the payload, and lists the scripts that go before this one.

/**
 * Draw a graph in `element`, which may still be hidden. `onSelect` gets the order of the layer that the
 * user selects, or null. `setTimes` takes milliseconds by order, with null for a layer that has none; any
 * after the last layer's count towards the sum. `setTensors` takes a function from a box, "reads" or "writes",
 * and a tensor's place there, to its text at the picked shape, or to nothing where that is not known.
 */
function createGraph(element, payload, { onSelect } = {}) {
  const model = graphModel(payload);
  const chrome = graphChrome(element, payload, model);
  const scene = graphScene(chrome.svg, model);
  const overview = graphOverview(chrome.overview, model);
  const camera = graphCamera(model, redraw);
  const state = { selected: null, hovered: null, hits: new Set() };
  let chosenMode = "time", frame = 0, matches = [], match = -1, toReveal = null, isHidden = true;

  function draw() {
    cancelAnimationFrame(frame);
    frame = 0;
    if (!camera.width) return;
    scene.draw(camera, state);
    overview.draw(camera, state.selected);
  }

  function redraw() {
    frame ||= requestAnimationFrame(draw);
  }

  function recolour(mode = chosenMode) {
    chosenMode = mode;
    model.mode = model.slowest ? mode : "precision";
    chrome.showMode();
    overview.repaint(state.hits);
    redraw();
  }

  function reveal(box) {
    toReveal = isHidden ? box : null;
    if (box && !isHidden) camera.reveal(box);
    redraw();
  }

  /** A selection by the user. An input or an output is no layer, so it selects none elsewhere. */
  function choose(box) {
    const order = (item) => (item?.isLayer ? item.id : null);
    const before = order(state.selected);
    state.selected = box;
    hover(null);
    chrome.announce(box);
    reveal(box);
    if (order(box) !== before) onSelect?.(order(box));
  }

  function boxAt(point) {
    return point && model.at(...camera.toGraph(...point), 2 / camera.scale);
  }

  function hover(point) {
    state.hovered = boxAt(point);
    chrome.stage.classList.toggle("tl-graph-over", Boolean(state.hovered));
    chrome.showTip(state.hovered, ...(point ?? []));
    redraw();
  }

  function showCount() {
    const total = matches.length.toLocaleString("en-US");
    const text = !matches.length ? "No match" : match < 0 ? `${total} found` : `${match + 1} of ${total}`;
    chrome.count.textContent = chrome.search.value.trim() ? text : "";
    chrome.next.disabled = chrome.previous.disabled = !matches.length;
  }

  function find() {
    [matches, match] = [model.find(chrome.search.value), -1];
    state.hits = new Set(matches);
    overview.repaint(state.hits);
    reveal(matches[0]);
    showCount();
  }

  function stepMatch(step) {
    if (!matches.length) return;
    match = match < 0 && step < 0 ? matches.length - 1 : (match + step + matches.length) % matches.length;
    choose(matches[match]);
    showCount();
  }

  /** Select by keyboard, which also shows the tooltip. With nothing selected, start from what is in view. */
  function walk(pick) {
    const first = () => model.layers.find((layer) => layer.y >= camera.y);
    const box = (state.selected ? pick(state.selected) : first()) ?? state.selected;
    if (!box) return;
    choose(box);
    chrome.showTip(box, ...camera.toStage(box.x + box.width / 2, box.y));
  }
  const along = (step) => (box) =>
    box.isLayer ? model.layers[box.id + step] : step > 0 ? box.outgoing[0]?.to : box.incoming[0]?.from;
  const beside = (side) => (box) =>
    model.boxes
      .filter((other) => other.y === box.y && (other.x - box.x) * side > 0)
      .sort((a, b) => (a.x - b.x) * side)[0];

  const keys = {
    ArrowDown: (shift) => (shift ? camera.pan(0, 80) : walk(along(1))),
    ArrowUp: (shift) => (shift ? camera.pan(0, -80) : walk(along(-1))),
    ArrowRight: (shift) => (shift ? camera.pan(80, 0) : walk(beside(1))),
    ArrowLeft: (shift) => (shift ? camera.pan(-80, 0) : walk(beside(-1))),
    PageDown: () => camera.pan(0, camera.height * 0.8),
    PageUp: () => camera.pan(0, -camera.height * 0.8),
    Home: () => choose(model.layers[0] ?? null),
    End: () => choose(model.layers.at(-1) ?? null),
    Escape: () => (state.selected ? choose(null) : chrome.stage.blur()),
    "+": () => camera.zoom(1.4),
    "=": () => camera.zoom(1.4),
    "-": () => camera.zoom(1 / 1.4),
    0: () => camera.fit(),
    1: () => camera.zoom(1 / camera.scale),
    "/": () => chrome.search.focus(),
  };
  chrome.stage.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    hover(null);
    keys[event.key](event.shiftKey);
  });
  chrome.stage.addEventListener("blur", () => hover(null));
  chrome.search.addEventListener("input", find);
  chrome.search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    stepMatch(event.shiftKey ? -1 : 1);
  });
  const clicks = {
    time: () => recolour("time"),
    precision: () => recolour("precision"),
    previous: () => stepMatch(-1),
    next: () => stepMatch(1),
    slowest: () => choose(model.slowest),
    zoomOut: keys["-"],
    zoomIn: keys["+"],
    fit: keys[0],
    actual: keys[1],
  };
  for (const [name, action] of Object.entries(clicks)) chrome[name].addEventListener("click", action);
  graphGestures(chrome, camera, model.bounds, { onTap: (point) => choose(boxAt(point)), onHover: hover });

  function resize(width, height) {
    const isNew = !camera.width, shift = (camera.width - width) / 2;
    Object.assign(camera, { width, height });
    if (isNew) camera.open();
    else camera.pan(shift, 0);
    if (toReveal) camera.reveal(toReveal);
    draw();
  }
  const observer = new ResizeObserver(() => {
    const { clientWidth, clientHeight } = chrome.stage;
    isHidden = !clientWidth || !clientHeight;
    if (isHidden) return;
    resize(clientWidth, clientHeight);
    toReveal = null;
  });
  observer.observe(chrome.stage);
  // A graph whose tab was never opened still has to appear on paper.
  const beforePrint = () => (camera.width ? draw() : resize(900, 560));
  window.addEventListener("beforeprint", beforePrint);
  recolour();
  showCount();
  chrome.showOpenDims();

  return {
    setTimes(msByOrder) {
      model.setTimes(msByOrder);
      scene.forget();
      hover(null);
      recolour();
    },

    setTensors(boundText) {
      model.boundText = boundText;
      scene.forget();
      hover(null);
      chrome.showOpenDims();
    },

    select(order) {
      const box = model.layers[order] ?? null;
      // The host may echo what the user just chose, which must not undo it or close its tooltip.
      if (!box && !state.selected?.isLayer) return;
      if (box !== state.selected) hover(null);
      state.selected = box;
      reveal(box);
    },

    destroy() {
      observer.disconnect();
      window.removeEventListener("beforeprint", beforePrint);
      cancelAnimationFrame(frame);
      chrome.root.remove();
    },
  };
}
