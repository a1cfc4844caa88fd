// The part of the graph that is in view, and the gestures that move it.

/** `x` and `y` are the graph's point at the top left corner. `width` and `height` are 0 while hidden. */
function graphCamera({ bounds, boxes }, onMove) {
  const MARGIN = 24, MOST = 2.5;
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const across = () => (camera.width - 2 * MARGIN) / (bounds.right - bounds.left || 1);
  const whole = () => clamp(Math.min(across(), (camera.height - 2 * MARGIN) / (bounds.bottom || 1)), 1e-5, 1);

  const camera = {
    x: 0, y: 0, scale: 1, width: 0, height: 0,

    /** Move, as far as the graph stays in view. Says whether anything moved. */
    moveTo(x, y) {
      if (!camera.width) return false;
      const before = [camera.x, camera.y], margin = MARGIN / camera.scale;
      const width = camera.width / camera.scale, height = camera.height / camera.scale;
      const ends = [bounds.top - margin, bounds.bottom + margin - height];
      camera.x = clamp(x, bounds.left - width * 0.75, bounds.right - width * 0.25);
      camera.y = clamp(y, Math.min(...ends), Math.max(...ends));
      onMove();
      return camera.x !== before[0] || camera.y !== before[1];
    },

    pan: (right, down) => camera.moveTo(camera.x + right / camera.scale, camera.y + down / camera.scale),
    centre: (x, y) => camera.moveTo(x - camera.width / 2 / camera.scale, y - camera.height / 2 / camera.scale),
    toGraph: (x, y) => [camera.x + x / camera.scale, camera.y + y / camera.scale],
    toStage: (x, y) => [(x - camera.x) * camera.scale, (y - camera.y) * camera.scale],

    zoom(factor, x = camera.width / 2, y = camera.height / 2) {
      const [fixedX, fixedY] = camera.toGraph(x, y);
      camera.scale = clamp(camera.scale * factor, Math.min(whole(), 0.5), MOST);
      camera.moveTo(fixedX - x / camera.scale, fixedY - y / camera.scale);
    },

    fit() {
      camera.scale = whole();
      camera.centre((bounds.left + bounds.right) / 2, bounds.bottom / 2);
    },

    /** Start at the top, at a size that can be read. */
    open() {
      if (whole() >= 0.75) return camera.fit();
      const first = boxes.filter((box) => box.y < camera.height && box.kind !== "unlinked");
      if (!first.length) return camera.centre(0, 0);
      const left = Math.min(...first.map((box) => box.x - box.width / 2));
      const right = Math.max(...first.map((box) => box.x + box.width / 2));
      const fitting = (camera.width - 2 * MARGIN) / (right - left);
      camera.scale = clamp(fitting, 0.8, 1);
      const highest = first.reduce((best, box) => (box.y < best.y ? box : best));
      const middle = fitting >= 0.7 ? (left + right) / 2 : highest.x;
      camera.moveTo(middle - camera.width / 2 / camera.scale, -MARGIN / camera.scale);
    },

    /** Bring a box into view at a size that can be read. One that is in view already stays where it is. */
    reveal(box) {
      const wasSmall = camera.scale < 0.5;
      if (wasSmall) camera.scale = 1;
      const [left, top] = camera.toStage(box.x - box.width / 2, box.y);
      const [right, bottom] = camera.toStage(box.x + box.width / 2, box.y + box.height);
      const [x, y] = camera.toGraph(camera.width / 2, camera.height / 2);
      camera.centre(
        wasSmall || left < 0 || right > camera.width ? box.x : x,
        wasSmall || top < MARGIN / 2 || bottom > camera.height - MARGIN / 2 ? box.y + box.height / 2 : y,
      );
    },
  };
  return camera;
}

/** Dragging, pinching and the wheel. `onTap` and `onHover` get a point of the stage; `onHover` none at its end. */
function graphGestures({ stage, overview }, camera, bounds, { onTap, onHover }) {
  const pointers = new Map();
  let travelled = 0;
  const point = (event) => {
    const { left, top } = stage.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };

  stage.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, point(event));
    stage.setPointerCapture(event.pointerId);
  });
  stage.addEventListener("pointermove", (event) => {
    const [x, y] = point(event), before = pointers.get(event.pointerId);
    if (!before) return onHover([x, y]);
    pointers.set(event.pointerId, [x, y]);
    travelled += Math.hypot(x - before[0], y - before[1]);
    if (travelled < 5) return;
    onHover(null);
    camera.pan((before[0] - x) / pointers.size, (before[1] - y) / pointers.size);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (!other) return;
    const apart = ([a, b]) => Math.hypot(a - other[0], b - other[1]) || 1;
    camera.zoom(apart([x, y]) / apart(before), (x + other[0]) / 2, (y + other[1]) / 2);
  });
  stage.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && travelled < 5) onTap(point(event));
  });
  stage.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  stage.addEventListener("pointerleave", (event) => event.pointerType === "touch" || onHover(null));
  stage.addEventListener("dblclick", (event) => camera.zoom(Math.max(1 / camera.scale, 1.5), ...point(event)));

  // A plain wheel belongs to the page until the graph is clicked, and again at either end of the graph.
  stage.addEventListener("wheel", (event) => {
    const unit = [1, 16, camera.height][event.deltaMode];
    const [right, down] = [event.deltaX * unit, event.deltaY * unit];
    onHover(null);
    if (event.ctrlKey || event.metaKey) {
      camera.zoom(Math.exp(-Math.min(Math.max(down, -30), 30) / 100), ...point(event));
      event.preventDefault();
    } else if (stage.matches(":focus") && (event.shiftKey ? camera.pan(right + down, 0) : camera.pan(right, down))) {
      event.preventDefault();
    }
  }, { passive: false });

  function scrub(event) {
    const { top, height } = overview.getBoundingClientRect();
    camera.centre(camera.toGraph(camera.width / 2, 0)[0], ((event.clientY - top) / height) * bounds.bottom);
  }
  overview.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    overview.setPointerCapture(event.pointerId);
    scrub(event);
  });
  overview.addEventListener("pointermove", (event) => overview.hasPointerCapture(event.pointerId) && scrub(event));
}
