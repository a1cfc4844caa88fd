// The text in and under the boxes that are in view.

import { counted } from "../parts/text.js";
import { addSvg } from "./paths.js";

export function createCaptions(parent, model, colouring) {
  const ruler = document.createElement("canvas").getContext("2d");
  /** Each box's caption, kept while the box stays in view. */
  let shown = new Map();
  let showsTensors = false;

  /** Write text in `room` pixels: squeezed a little if need be, and cut in the middle past that. Returns its width. */
  function write(group, name, text, { x, y, room, fontSize, weight = 400 }) {
    ruler.font = `${weight} ${fontSize}px system-ui, sans-serif`;
    const { width } = ruler.measureText(text);
    const node = addSvg(group, "text", name, { x, y });
    const letters = [...text];
    const half = Math.floor((letters.length * room) / width / 2);
    const isCut = width > room * 1.12 && half > 0;
    node.textContent = isCut ? `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}` : text;
    if (width > room) {
      node.setAttribute("textLength", room);
      node.setAttribute("lengthAdjust", "spacingAndGlyphs");
    }
    return Math.min(width, room);
  }

  function writeLayer(group, box, room) {
    const left = 13 - box.width / 2;
    write(group, "name", box.label, { x: left, y: 17, room, fontSize: 12 });
    const figureWidth = write(group, "time", colouring.figure(box), { x: left + room, y: 33, room, fontSize: 11 });
    const type = [box.type, box.precision].filter(Boolean).join(" · ");
    write(group, "type", type, { x: left, y: 33, room: room - figureWidth - 6, fontSize: 11 });
  }

  /** A plus in front of a module that can be opened, and a minus in front of one that can be folded. */
  function addFoldSign(group, module, x, y) {
    const minus = `M${x} ${y}h10v10h-10zm2.5 5h5`;
    addSvg(group, "path", "sign", { d: module.isOpen ? minus : `${minus}m-2.5-2.5v5` });
  }

  function writeFoldedModule(group, module, room) {
    const left = 13 - module.width / 2;
    addFoldSign(group, module, left, 8);
    write(group, "module", module.label, { x: left + 16, y: 17, room: room - 16, fontSize: 12, weight: 600 });
    const figureWidth = write(group, "time", colouring.figure(module), { x: left + room, y: 33, room, fontSize: 11 });
    const contents = [counted(module.layers.length, colouring.noun), ...module.precisions].join(" · ");
    write(group, "type", contents, { x: left, y: 33, room: room - figureWidth - 6, fontSize: 11 });
  }

  function writeHeader(group, module, room) {
    group.classList.add("tl-graph-header");
    const left = 11 - module.width / 2;
    addFoldSign(group, module, left, 7);
    const figureWidth = write(group, "time", colouring.figure(module), { x: left + room, y: 16, room, fontSize: 11 });
    const nameRoom = room - figureWidth - 24;
    write(group, "module", module.label, { x: left + 16, y: 16, room: nameRoom, fontSize: 12, weight: 600 });
  }

  function writeOutputTensor(group, box) {
    const [first, ...others] = model.tensors(box, "writes");
    if (!first) return;
    const text = others.length > 0 ? `${first} +${others.length}` : first;
    const y = box.height + (box.isModule ? 16 : 12);
    write(group, "tensor", text, { x: 7, y, room: box.width / 2 + 40, fontSize: 10 });
  }

  function addCaption(box) {
    const group = addSvg(parent, "g", "", { transform: `translate(${box.x} ${box.y})` });
    const room = box.width - 22;
    if (box.isLayer) {
      writeLayer(group, box, room);
    } else if (box.isOpen) {
      writeHeader(group, box, room);
    } else if (box.isModule) {
      writeFoldedModule(group, box, room);
    } else {
      write(group, "end-name", box.label, { x: 0, y: 18, room: room - 10, fontSize: 12 });
      write(group, "end-role", box.type, { x: 0, y: 33, room, fontSize: 11 });
    }
    if (showsTensors && box.outgoing.length > 0) writeOutputTensor(group, box);
    return group;
  }

  function clear() {
    parent.replaceChildren();
    shown = new Map();
  }

  function draw(boxes, withTensors) {
    if (withTensors !== showsTensors) clear();
    showsTensors = withTensors;
    const next = new Map(boxes.map((box) => [box, shown.get(box) ?? addCaption(box)]));
    for (const [box, group] of shown) {
      if (!next.has(box)) group.remove();
    }
    shown = next;
  }

  return { draw, clear };
}
