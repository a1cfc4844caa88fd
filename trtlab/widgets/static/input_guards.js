// Makes keys and clicks in a lab do only what the user meant. These act on the whole lab, ipywidgets included.

/** Keep keys from the notebook, where "m" makes the cell Markdown and "d d" deletes it. */
function guardKeys(root) {
  root.dataset.lmSuppressShortcuts = "true";
  // Jupyter matches its shortcuts against the focused element before it looks at that element's ancestors.
  root.addEventListener("focusin", (event) => {
    event.target.dataset.lmSuppressShortcuts = "true";
  });
  // A click on a caption or a disabled button then leaves the focus in the lab, and not on its cell.
  root.tabIndex = -1;
  root.addEventListener("keydown", (event) => {
    if (event.defaultPrevented) return;
    if (event.key === "Escape") leaveLab(root);
    else if (event.ctrlKey || event.metaKey) offerToJupyter(event);
  });
}

/** Give the focus back to where Jupyter's shortcuts work: the cell, or in JupyterLab 4.0 the notebook. */
function leaveLab(root) {
  root.closest(".jp-Cell[tabindex], .jp-Notebook")?.focus({ preventScroll: true });
}

/** Sent from the page's body, a key reaches Jupyter's own shortcuts, such as Ctrl+S, and none that act on a cell. */
function offerToJupyter(event) {
  const wasTaken = !document.body.dispatchEvent(new KeyboardEvent("keydown", event));
  if (wasTaken) event.preventDefault();
}

/** Drop the second click of a double click, if the first has brought another control under the pointer. */
function guardDoubleClicks(root) {
  let firstControl = null;

  function onPress(event) {
    const control = event.target.closest("button, option, select, input");
    if (event.detail <= 1) {
      if (event.type === "mousedown") firstControl = control;
      return;
    }
    // The result tabs change nothing, and they draw a button anew each time it is clicked.
    if (!control || control === firstControl || control.closest(".lab-body, .lab-tensor-views")) return;
    event.preventDefault();
    event.stopPropagation();
  }

  for (const type of ["mousedown", "mouseup", "click"]) root.addEventListener(type, onPress, { capture: true });
}

/** In the file list, keys only move the selection. Enter or a click opens it. */
function guardFileList(root) {
  let isMovedByKey = false;
  const listOf = (event) => event.target.closest(".lab-files select");

  function openSelected(list) {
    isMovedByKey = false;
    list?.dispatchEvent(new Event("change", { bubbles: true }));
  }

  function onChange(event) {
    if (isMovedByKey && listOf(event)) event.stopPropagation();
  }

  root.addEventListener("keydown", (event) => {
    if (event.key === "Enter") openSelected(listOf(event));
    else isMovedByKey = true;
  });
  root.addEventListener("keyup", () => {
    isMovedByKey = false;
  });
  root.addEventListener("click", (event) => openSelected(listOf(event)));
  root.addEventListener("change", onChange, { capture: true });
}

/** Guard the lab that holds `element`. A widget is drawn first and put in the page later, so this waits for that. */
export function guardInput(element) {
  const observer = new ResizeObserver(() => {
    const root = element.closest(".lab-root");
    if (!root) return;
    observer.disconnect();
    if (root.dataset.lmSuppressShortcuts) return;
    guardKeys(root);
    guardDoubleClicks(root);
    guardFileList(root);
  });
  observer.observe(element);
}
