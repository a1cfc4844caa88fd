// The lab's row of tabs, and beside it the source of the figures on show.

import { box, html } from "../../views/sections/js/parts/dom.js";

const STEP_BY_KEY = { ArrowRight: 1, ArrowLeft: -1 };

/** `tabs` are {name, title}. `onPick` gets a name. */
export function createTabBar(tabs, onPick) {
  const buttons = tabs.map(({ name, title }) => html("button", { role: "tab", onclick: () => onPick(name) }, title));
  const source = html("span", { class: "lab-source" });
  const element = box("lab-tabs", html("div", { role: "tablist", onkeydown: onKey }, buttons), source);

  function onKey(event) {
    const step = STEP_BY_KEY[event.key];
    if (!step) return;
    const next = buttons.at((buttons.indexOf(event.target) + step) % buttons.length);
    next.focus();
    next.click();
  }

  function draw(shownName, sourceText, isCpu) {
    for (const [place, button] of buttons.entries()) {
      const isShown = tabs[place].name === shownName;
      button.setAttribute("aria-selected", isShown);
      button.tabIndex = isShown ? 0 : -1;
    }
    source.textContent = sourceText;
    source.classList.toggle("lab-warning", isCpu);
  }

  return { element, draw };
}
