// Dragging, pinching and the wheel, which move the camera.

import { clamp } from "../parts/text.js";

/** A pointer that travels less than this many pixels has tapped. */
const TAP_DISTANCE = 5;

function stagePoint(stage, event) {
  const { left, top } = stage.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

const distance = ([x1, y1], [x2, y2]) => Math.hypot(x1 - x2, y1 - y2);

function listenToPointers(stage, camera, { onTap, onHover }) {
  /** Where each pointer that is down last was, by its id. */
  const pointers = new Map();
  let travelled = 0;
  /** Whether the last tap opened or folded a module, which puts something else under the pointer. */
  let hasFolded = false;

  function pinch(before, now, other) {
    const factor = (distance(now, other) || 1) / (distance(before, other) || 1);
    camera.zoom(factor, (now[0] + other[0]) / 2, (now[1] + other[1]) / 2);
  }

  stage.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    // A second finger is never a tap.
    travelled = pointers.size > 0 ? Infinity : 0;
    pointers.set(event.pointerId, stagePoint(stage, event));
    stage.setPointerCapture(event.pointerId);
  });
  stage.addEventListener("pointermove", (event) => {
    const now = stagePoint(stage, event);
    const before = pointers.get(event.pointerId);
    if (!before) return onHover(now);
    pointers.set(event.pointerId, now);
    travelled += distance(before, now);
    if (travelled < TAP_DISTANCE) return;
    onHover(null);
    camera.pan((before[0] - now[0]) / pointers.size, (before[1] - now[1]) / pointers.size);
    const otherId = [...pointers.keys()].find((id) => id !== event.pointerId);
    if (otherId !== undefined) pinch(before, now, pointers.get(otherId));
  });
  stage.addEventListener("click", (event) => {
    // A double click on a module opens it once.
    if (travelled >= TAP_DISTANCE || (hasFolded && event.detail > 1)) return;
    hasFolded = onTap(stagePoint(stage, event));
  });
  stage.addEventListener("pointerup", (event) => pointers.delete(event.pointerId));
  stage.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  stage.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") onHover(null);
  });
  stage.addEventListener("dblclick", (event) => {
    if (!hasFolded) camera.zoom(Math.max(1 / camera.scale, 1.5), ...stagePoint(stage, event));
  });
}

/** A plain wheel belongs to the page until the graph is clicked, and again at either end of the graph. */
function listenToWheel(stage, camera, onHover) {
  function onWheel(event) {
    // A wheel counts in pixels, lines or pages.
    const pixelsPerStep = [1, 16, camera.height][event.deltaMode];
    const right = event.deltaX * pixelsPerStep;
    const down = event.deltaY * pixelsPerStep;
    onHover(null);
    if (event.ctrlKey || event.metaKey) {
      camera.zoom(Math.exp(-clamp(down, -30, 30) / 100), ...stagePoint(stage, event));
      event.preventDefault();
    } else if (stage.matches(":focus")) {
      const hasMoved = event.shiftKey ? camera.pan(right + down, 0) : camera.pan(right, down);
      if (hasMoved) event.preventDefault();
    }
  }
  stage.addEventListener("wheel", onWheel, { passive: false });
}

function listenToOverview(overview, camera, model) {
  function jumpTo(event) {
    const { top, height } = overview.getBoundingClientRect();
    const [middleX] = camera.toGraph(camera.width / 2, 0);
    camera.centre(middleX, ((event.clientY - top) / height) * model.bounds.bottom);
  }
  overview.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    overview.setPointerCapture(event.pointerId);
    jumpTo(event);
  });
  overview.addEventListener("pointermove", (event) => {
    if (overview.hasPointerCapture(event.pointerId)) jumpTo(event);
  });
}

/**
 * `onTap` and `onHover` get a point of the stage. `onTap` says whether it opened or folded a module, and `onHover`
 * gets null when the hovering ends.
 */
export function listenToGestures({ stage, overview }, camera, model, { onTap, onHover }) {
  listenToPointers(stage, camera, { onTap, onHover });
  listenToWheel(stage, camera, onHover);
  listenToOverview(overview, camera, model);
}
