// The warnings and errors of the log, in a fold. views/messages.py prepares them.

import { box, html, present, redraw } from "./dom.js";
import { counted, whole } from "./text.js";

function variantsFold(variants) {
  const texts = variants.map((text) => box("tl-mono", text));
  return html("details", {}, html("summary", {}, counted(variants.length, "similar message")), texts);
}

function groupEntry({ severity, source, count, routine, text, variants }) {
  const kind = routine ? "routine warning" : severity;
  const about = present([source, count > 1 && `${whole(count)} times`]).map((part) => ` · ${part}`);
  return html(
    "li",
    { class: routine && "tl-routine" },
    html("div", {}, html("b", {}, kind), about),
    box("tl-mono", text),
    variants.length > 0 && variantsFold(variants),
  );
}

export function createMessages() {
  const title = html("summary");
  const list = html("ul");
  const element = html("details", { class: "tl-messages" }, title, list);
  let drawn = null;

  /** Unchanged messages are left as they are, so that their folds stay as the reader set them. */
  function draw(messages) {
    const text = JSON.stringify(messages);
    if (text === drawn) return;
    drawn = text;
    element.hidden = messages.groups.length === 0;
    if (messages.has_failed) element.open = true;
    title.textContent = `Messages from the log: ${messages.headline}`;
    redraw(list, messages.groups.map(groupEntry));
  }

  return { element, draw };
}
