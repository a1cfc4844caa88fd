// Opening and folding modules, while what the user is looking at stays where it is.

import { holdersOf, shownBox } from "./boxes.js";

const hidersOf = (box) => holdersOf(box).filter((module) => !module.isOpen);

/** `onChange` is called each time that the graph has been laid out anew. */
export function createFolding(model, camera, onChange) {
  /** The modules that were opened only to show the first match of a search that is still being typed. */
  let previewed = [];

  /** Open some modules and fold others. `anchor`, or the module that hides it, keeps its height on the stage. */
  function change(toOpen, toFold, anchor) {
    const offset = anchor ? shownBox(anchor).y - camera.y : 0;
    for (const module of toFold) module.isOpen = false;
    for (const module of toOpen) module.isOpen = true;
    model.arrange();
    camera.moveTo(camera.x, anchor ? shownBox(anchor).y - offset : camera.y);
    onChange();
  }

  return {
    toggle(module) {
      if (module.isOpen) change([], [module], module);
      else change([module], [], module);
    },

    /** Open or fold every module. The view stays on `selected` if that is in it, or else on its own first box. */
    setAll(isOpen, selected) {
      const bottom = camera.y + camera.height / camera.scale;
      const inView = model.boxes.filter((box) => box.y >= camera.y && box.y < bottom);
      const anchor = selected && inView.includes(shownBox(selected)) ? selected : inView[0];
      previewed = [];
      if (isOpen) change(model.modules, [], anchor);
      else change([], model.modules, anchor);
    },

    /** Open the modules that hide a box. */
    uncover(box) {
      const hiders = hidersOf(box);
      if (hiders.length > 0) change(hiders, [], box);
    },

    /** As `uncover`, but fold again what the last preview opened. With no box, only fold. */
    preview(box) {
      const needed = box ? holdersOf(box) : [];
      const toFold = previewed.filter((module) => !needed.includes(module));
      const toOpen = needed.filter((module) => !module.isOpen);
      previewed = needed.filter((module) => !module.isOpen || previewed.includes(module));
      if (toOpen.length > 0 || toFold.length > 0) change(toOpen, toFold, box ?? toFold.at(-1));
    },

    /** Leave the previewed modules open for good. */
    keepPreview() {
      previewed = [];
    },
  };
}
