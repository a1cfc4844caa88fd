// The part of the graph that is in view.

import { clamp } from "../parts/text.js";

const MARGIN = 24;
const LARGEST_SCALE = 2.5;

/** `x` and `y` are the graph's point at the top left corner. `width` and `height` are 0 while hidden. */
export function createCamera(model, onMove) {
  /** The scale at which the whole graph is in view. */
  function fittingScale() {
    const { bounds } = model;
    const across = (camera.width - 2 * MARGIN) / (bounds.right - bounds.left || 1);
    const down = (camera.height - 2 * MARGIN) / (bounds.bottom || 1);
    return clamp(Math.min(across, down), 1e-5, 1);
  }

  const camera = {
    x: 0,
    y: 0,
    scale: 1,
    width: 0,
    height: 0,

    /** Move, as far as the graph stays in view. Says whether anything moved. */
    moveTo(x, y) {
      if (!camera.width) return false;
      const { bounds } = model;
      const before = { x: camera.x, y: camera.y };
      const margin = MARGIN / camera.scale;
      const width = camera.width / camera.scale;
      const height = camera.height / camera.scale;
      // A graph that is shorter than the view has these the other way round.
      const ends = [bounds.top - margin, bounds.bottom + margin - height];
      camera.x = clamp(x, bounds.left - width * 0.75, bounds.right - width * 0.25);
      camera.y = clamp(y, Math.min(...ends), Math.max(...ends));
      onMove();
      return camera.x !== before.x || camera.y !== before.y;
    },

    pan: (right, down) => camera.moveTo(camera.x + right / camera.scale, camera.y + down / camera.scale),
    centre: (x, y) => camera.moveTo(x - camera.width / 2 / camera.scale, y - camera.height / 2 / camera.scale),
    toGraph: (x, y) => [camera.x + x / camera.scale, camera.y + y / camera.scale],
    toStage: (x, y) => [(x - camera.x) * camera.scale, (y - camera.y) * camera.scale],

    /** Zoom about a point of the stage. */
    zoom(factor, x = camera.width / 2, y = camera.height / 2) {
      const [fixedX, fixedY] = camera.toGraph(x, y);
      camera.scale = clamp(camera.scale * factor, Math.min(fittingScale(), 0.5), LARGEST_SCALE);
      camera.moveTo(fixedX - x / camera.scale, fixedY - y / camera.scale);
    },

    fit() {
      const { bounds } = model;
      camera.scale = fittingScale();
      camera.centre((bounds.left + bounds.right) / 2, bounds.bottom / 2);
    },

    /** Start at the top, at a size that can be read. */
    open() {
      if (fittingScale() >= 0.75) return camera.fit();
      const topBoxes = model.boxes.filter((box) => box.y < camera.height && box.kind !== "unlinked");
      if (topBoxes.length === 0) return camera.centre(0, 0);
      const left = Math.min(...topBoxes.map((box) => box.x - box.width / 2));
      const right = Math.max(...topBoxes.map((box) => box.x + box.width / 2));
      const scaleAcross = (camera.width - 2 * MARGIN) / (right - left);
      camera.scale = clamp(scaleAcross, 0.8, 1);
      const highest = topBoxes.reduce((best, box) => (box.y < best.y ? box : best));
      const middle = scaleAcross >= 0.7 ? (left + right) / 2 : highest.x;
      camera.moveTo(middle - camera.width / 2 / camera.scale, -MARGIN / camera.scale);
    },

    /** Bring a box into view at a size that can be read. One that is in view already stays where it is. */
    reveal(box) {
      const wasSmall = camera.scale < 0.5;
      if (wasSmall) camera.scale = 1;
      const [left, top] = camera.toStage(box.x - box.width / 2, box.y);
      const [right, bottom] = camera.toStage(box.x + box.width / 2, box.y + box.height);
      let [x, y] = camera.toGraph(camera.width / 2, camera.height / 2);
      if (wasSmall || left < 0 || right > camera.width) x = box.x;
      if (wasSmall || top < MARGIN / 2 || bottom > camera.height - MARGIN / 2) y = box.y + box.height / 2;
      camera.centre(x, y);
    },
  };
  return camera;
}
