// Drawing. Only what is in view is drawn, and as a few SVG paths, so that a large graph pans smoothly.
// The theme's colours come from the style sheet, which also serves a live theme switch and printing.

import { shownBox } from "./boxes.js";
import { createCaptions } from "./captions.js";
import {
  addSvg,
  arrowPath,
  blockPath,
  edgePath,
  fillShapes,
  framePath,
  outlinePath,
  stackPath,
  stripePath,
} from "./paths.js";

/** The least scales at which each thing is drawn. */
const EDGES_SCALE = 0.02;
const OUTLINES_SCALE = 0.12;
const CAPTIONS_SCALE = 0.42;
const TENSORS_SCALE = 0.72;

/** The part of the graph that is drawn, which reaches a little beyond what the camera sees. */
function areaInView({ x, y, scale, width, height }) {
  return { left: x, right: x + width / scale, top: y - 60, bottom: y + height / scale + 20, scale };
}

function isInView(box, { left, right, top, bottom }) {
  return box.y > top && box.y < bottom && box.x + box.width > left && box.x - box.width < right;
}

function boxPath(box, scale, grow = 0) {
  if (scale >= OUTLINES_SCALE) return outlinePath(box, grow);
  return blockPath(box, scale, grow > 0 ? 4 : 1);
}

export function createScene(drawing, model, colouring) {
  const world = addSvg(drawing, "g");
  const paths = {};
  const behind = ["frames", "headers", "edges", "loops", "traced"];
  const inFront = ["stacks", "arrows", "boxes", "ends", "unlinked"];
  for (const name of [...behind, ...inFront]) paths[name] = addSvg(world, "path", name);
  const tints = addSvg(world, "g", "tints");
  for (const name of ["flags", "hits", "hovered", "selected"]) paths[name] = addSvg(world, "path", name);
  const captions = createCaptions(addSvg(world, "g"), model, colouring);

  function drawEdges({ top, bottom, scale }, { selected, hovered }) {
    let edges = [];
    if (scale >= EDGES_SCALE) edges = model.edges.filter((edge) => edge.bottom > top && edge.top < bottom);

    function setLines(name, isWanted) {
      const lines = edges.filter(isWanted).map((edge) => edgePath(edge, top, bottom));
      paths[name].setAttribute("d", lines.join(""));
    }

    const isMarked = (box) => box === selected || box === hovered;
    setLines("edges", (edge) => !edge.isBack);
    setLines("loops", (edge) => edge.isBack);
    setLines("traced", (edge) => isMarked(edge.from) || isMarked(edge.to));
    const arriving = scale >= OUTLINES_SCALE ? edges.filter((edge) => edge.to.y < bottom) : [];
    paths.arrows.setAttribute("d", arriving.map(arrowPath).join(""));
  }

  function drawBoxes(boxes, scale, { selected, hovered, hits }) {
    function setOutlines(name, candidates, isWanted, grow = 0) {
      const outlines = candidates.filter(isWanted).map((box) => boxPath(box, scale, grow));
      paths[name].setAttribute("d", outlines.join(""));
    }

    setOutlines("boxes", boxes, (box) => !box.isTensor && !box.isOpen && box.kind !== "unlinked");
    setOutlines("unlinked", boxes, (box) => box.kind === "unlinked");
    setOutlines("ends", boxes, (box) => box.isTensor);
    setOutlines("flags", boxes, (box) => !box.isOpen && colouring.isFlagged(box), 7);
    setOutlines("hits", boxes, (box) => hits.has(box), 5);
    setOutlines("hovered", [hovered], Boolean, 1);
    setOutlines("selected", [selected], Boolean, 2);
  }

  function drawModules(boxes, { top, bottom, scale }) {
    const isNear = scale >= OUTLINES_SCALE;
    const framed = isNear ? model.boxes.filter((box) => box.isOpen && box.y < bottom && box.frameBottom > top) : [];
    const folded = isNear ? boxes.filter((box) => box.isModule && !box.isOpen) : [];
    paths.frames.setAttribute("d", framed.map((module) => framePath(module, top, bottom)).join(""));
    paths.headers.setAttribute("d", framed.map((module) => outlinePath(module, 0)).join(""));
    paths.stacks.setAttribute("d", folded.map(stackPath).join(""));
  }

  function drawTints(boxes, scale) {
    const shapes = [];
    for (const box of boxes) {
      const paint = colouring.paint(box);
      if (!paint) continue;
      const path = boxPath(box, scale);
      const solid = { ...paint, tint: 1 };
      if (paint.isHeat) shapes.push({ paint, path });
      else if (scale < CAPTIONS_SCALE) shapes.push({ paint: solid, path });
      else shapes.push({ paint, path }, { paint: solid, path: stripePath(box) });
    }
    fillShapes(tints, shapes, scale < OUTLINES_SCALE);
  }

  function draw(camera, state) {
    const { scale } = camera;
    drawing.setAttribute("viewBox", `0 0 ${camera.width} ${camera.height}`);
    drawing.classList.toggle("tl-graph-far", scale < OUTLINES_SCALE);
    world.setAttribute("transform", `scale(${scale}) translate(${-camera.x} ${-camera.y})`);
    const area = areaInView(camera);
    const boxes = model.boxes.filter((box) => isInView(box, area));
    // A folded module stands for the selected layer that it hides.
    const marked = { ...state, selected: state.selected && shownBox(state.selected) };
    drawModules(boxes, area);
    drawEdges(area, marked);
    drawBoxes(boxes, scale, marked);
    drawTints(boxes, scale);
    captions.draw(scale >= CAPTIONS_SCALE ? boxes : [], scale >= TENSORS_SCALE);
  }

  return { draw, clearCaptions: captions.clear };
}
