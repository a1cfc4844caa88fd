// Building elements. Text only ever becomes a text node or an attribute's value, so a name is never markup.
//
// Children may be nested in arrays. False, null, undefined and "" are left out, so `condition && child` is a
// child that is there only on that condition. An attribute that is false or not known is left out too.

import { isKnown } from "./text.js";

/** The children that are there, in one flat array. */
export function present(children) {
  return children.flat(3).filter((child) => child || child === 0);
}

function setAttribute(element, name, value) {
  if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
  else if (name === "style") Object.assign(element.style, value);
  else if (value === true) element.setAttribute(name, "");
  else if (isKnown(value) && value !== false) element.setAttribute(name, value);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) setAttribute(element, name, value);
  element.append(...present(children));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function box(className, ...children) {
  return html("div", { class: className }, ...children);
}

/** Small print, from sentences. */
export function note(...sentences) {
  return html("p", { class: "tl-note" }, present(sentences).join(" "));
}

/** What stands in place of data that was not captured. */
export function absent(text) {
  return html("p", { class: "tl-absent" }, text);
}

export function heading(text) {
  return html("div", { class: "tl-heading", role: "heading", "aria-level": 3 }, text);
}

export function field(label, control) {
  return html("label", { class: "tl-field" }, html("span", {}, label), control);
}

export function button(text, onclick, attributes = {}) {
  return html("button", { type: "button", class: "tl-button", onclick, ...attributes }, text);
}

/** A long name that wraps after its slashes rather than within a word. */
export function breakable(name) {
  const [first, ...rest] = name.split(/(?<=.\/)/);
  return [first, ...rest.flatMap((part) => [html("wbr"), part])];
}

/** Replace an element's children, and give the focus back to the one with the same data-key. */
export function redraw(element, ...children) {
  const focused = element.getRootNode().activeElement;
  const key = element.contains(focused) ? focused.dataset.key : undefined;
  element.replaceChildren(...present(children));
  if (key !== undefined) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

function hasOptions(select, options) {
  if (select.options.length !== options.length) return false;
  return options.every(([value, text], place) => {
    const option = select.options[place];
    return option.value === String(value) && option.textContent === text;
  });
}

/** `options` are pairs of value and text. */
export function setOptions(select, options, chosen) {
  if (!hasOptions(select, options)) {
    select.replaceChildren(...options.map(([value, text]) => html("option", { value }, text)));
  }
  select.value = chosen;
}
