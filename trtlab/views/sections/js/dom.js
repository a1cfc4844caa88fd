// Building elements. Text only ever becomes a text node or an attribute's value, so a name is never markup.

// Okabe and Ito's colours, with the blue lightened to show on a dark page too.
const SERIES = ["#1f83c4", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const GREY = "#8a929c";

const present = (children) => children.flat(3).filter((child) => child || child === 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (isKnown(value) && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const box = (name, ...children) => html("div", { class: name }, ...children);
const note = (...parts) => html("p", { class: "tl-note" }, present(parts).join(" "));
const absent = (text) => html("p", { class: "tl-absent" }, text);
const heading = (text) => html("div", { class: "tl-heading", role: "heading", "aria-level": 3 }, text);
const field = (text, control) => html("label", { class: "tl-field" }, html("span", {}, text), control);
const button = (text, onclick, more = {}) =>
  html("button", { type: "button", class: "tl-button", onclick, ...more }, text);

// Lets a long name wrap after its slashes rather than within a word.
const breakable = (name) => name.split(/(?<=.\/)/).flatMap((part, at) => [at > 0 && html("wbr"), part]);

// Replaces an element's children, and gives the focus back to the one with the same data-key.
function redraw(element, ...children) {
  const active = element.getRootNode().activeElement;
  const key = element.contains(active) ? active.dataset.key : undefined;
  element.replaceChildren(...present(children));
  if (key !== undefined) element.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
}

// `options` are pairs of value and text.
function setOptions(select, options, value) {
  const same = ([key, text], at) => select.options[at].value === `${key}` && select.options[at].textContent === text;
  if (select.options.length !== options.length || !options.every(same)) {
    select.replaceChildren(...options.map(([key, text]) => html("option", { value: key }, text)));
  }
  select.value = value;
  return select;
}

const swatch = ({ colour, hatched, dashed }) =>
  html("span", { class: `tl-swatch${hatched ? " tl-hatched" : dashed ? " tl-dashed" : ""}`, style: { backgroundColor: colour } });
const legend = (entries) => box("tl-legend", entries.map((entry) => html("span", {}, swatch(entry), entry.label)));

// Rows of {key, label, title, parts: [{value, colour, hatched}], cells, picked, pick}, as bars from zero.
function barList(name, headings, rows) {
  const most = Math.max(...rows.map((row) => row.parts.reduce((sum, part) => sum + (part.value ?? 0), 0)));
  const bar = ({ value, colour, hatched }) =>
    value > 0 &&
    html("span", {
      class: hatched && "tl-hatched",
      style: { width: `${(100 * value) / most}%`, backgroundColor: colour },
    });
  const cells = (texts) => texts.map((text) => html("span", { class: "tl-number" }, text));
  const line = (row) =>
    html(
      "button",
      { type: "button", class: "tl-bar-row", "data-key": `${name}-${row.key}`, "aria-pressed": `${row.picked}`,
        title: row.title, onclick: row.pick },
      html("span", { class: "tl-bar-label" }, row.label),
      html("span", { class: "tl-bar" }, row.parts.map(bar)),
      cells(row.cells),
    );
  const top = box("tl-bar-row tl-bar-head", html("span", { class: "tl-bar-label" }), box("tl-bar"), cells(headings));
  return html("div", { class: "tl-bars", "data-bars": name }, top, rows.map(line));
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv;charset=utf-8" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
