// The lab's tab bar and result tabs. results.py puts `createViewer` and measure_row.js before this file.
// WIDGET_TABS are made of ipywidgets beside this one, and lab.css shows them by this element's data-tab.

const TABS = { build: "Build", layers: "Layers", latency: "Latency", memory: "Memory", graph: "Graph", findings: "Findings", compare: "Compare", advice: "Advice" };
const WIDGET_TABS = ["build", "compare", "advice"];

const decode = (bytes) => (bytes?.byteLength ? JSON.parse(new TextDecoder().decode(bytes)) : null);

function createTabBar(onPick) {
  const names = Object.keys(TABS);
  const buttons = names.map((name) => make("button", { role: "tab", textContent: TABS[name], onclick: () => onPick(name) }));
  const source = make("span", { className: "lab-source" });
  const list = make("div", { role: "tablist" }, ...buttons);
  list.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowLeft: names.length - 1 }[event.key];
    const next = step && buttons[(buttons.indexOf(event.target) + step) % names.length];
    if (next) [next.focus(), next.click()];
  };
  function draw(tab, about) {
    buttons.forEach((button, at) => Object.assign(button, { ariaSelected: `${names[at] === tab}`, tabIndex: names[at] === tab ? 0 : -1 }));
    source.textContent = WIDGET_TABS.includes(tab) ? "" : (about?.source ?? "");
    source.classList.toggle("lab-warning", Boolean(about?.measured.is_cpu));
  }
  return { element: make("div", { className: "lab-tabs" }, list, source), draw };
}

function render({ model, el }) {
  const bar = createTabBar(showTab), measure = createMeasureRow(model);
  const picker = make("div"), notices = make("details", { className: "lab-notices" });
  const panes = Object.fromEntries(Object.keys(TABS).filter((name) => !WIDGET_TABS.includes(name)).map((name) => [name, make("div", { role: "tabpanel", ariaLabel: TABS[name] })]));
  const controls = make("div", { className: "lab-controls tl-view" }, picker, measure.element, notices);
  const empty = make("p", { className: "lab-empty" }, "Nothing to show yet. Open a model or a sample in the Build tab.");
  const body = make("div", { className: "lab-body" }, empty, controls, ...Object.values(panes));
  el.append(bar.element, body);
  el.classList.add("tex2jax_ignore", "mathjax_ignore");
  // Keys pressed in the table or the graph are not the notebook's shortcuts, one of which deletes the cell.
  body.dataset.lmSuppressShortcuts = "true";
  body.addEventListener("tl-reveal", () => showTab("layers"));
  let viewer = null, about = null, engineBytes = null, tab = "build", hasPicked = false;

  function showTab(name) {
    if (name !== el.dataset.tab) model.send({ showing: name });
    el.dataset.tab = tab = name;
    bar.draw(tab, about);
    [body.hidden, empty.hidden, controls.hidden] = [WIDGET_TABS.includes(tab), Boolean(viewer), !viewer];
    for (const [kind, pane] of Object.entries(panes)) pane.hidden = kind !== tab;
    if (viewer && panes[tab] && !panes[tab].firstChild) viewer.mount(tab, panes[tab]);
  }

  function drawNotices() {
    const count = about.notices.length;
    notices.hidden = !count;
    const summary = make("summary", {}, count === 1 ? "1 notice" : `${count} notices`, make("span", {}, about.notices.join(" ")));
    notices.replaceChildren(summary, ...about.notices.map((text) => make("p", {}, text)));
  }

  function start(payload) {
    viewer = createViewer(payload);
    viewer.mount("picker", picker);
    viewer.subscribe((state) => {
      hasPicked = true;
      measure.draw(about, state);
    });
  }

  function receive() {
    const next = decode(model.get("measured"));
    if (!next) return;
    const isNew = next.entry !== about?.entry, picked = hasPicked, layer = viewer?.state.layer;
    const payload = { measured: next.measured };
    if (model.get("engine") !== engineBytes) payload.engine = decode((engineBytes = model.get("engine")));
    about = next;
    if (viewer) viewer.update(payload);
    else start(payload);
    // Until the user picks a shape, the one on show is opt, or the nearest to it that has arrived.
    const opt = about.measured.profiles.find((item) => item.index === viewer.state.profile)?.default;
    const measurement = about.added ?? (picked ? null : opt);
    if (Number.isInteger(measurement)) viewer.set({ measurement });
    if (isNew) viewer.set({ layer: null });
    else if (payload.engine) viewer.set({ layer });
    hasPicked = picked || about.added !== null;
    measure.draw(about, viewer.state);
    drawNotices();
    const isTyping = document.activeElement?.matches(".lab-form input[type=text]");
    showTab(isNew && tab === "build" && !isTyping ? "latency" : tab);
  }

  function onMessage(message) {
    if (message.tab) showTab(message.tab);
    if (message.mistake) measure.tell(message.mistake, true);
  }

  const listeners = { "change:measured": receive, "change:busy": measure.check, "msg:custom": onMessage };
  for (const [event, listener] of Object.entries(listeners)) model.on(event, listener);
  receive();
  showTab(model.get("wants_build_tab") ? "build" : tab);
  return () => {
    for (const [event, listener] of Object.entries(listeners)) model.off(event, listener);
    viewer?.destroy();
  };
}

export default { render };
