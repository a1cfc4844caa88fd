// The graph's search box, and the buttons that step through its matches.

/** `onFind` is called when `matches` has changed, and `onStep` gets the box that the user stepped to. */
export function createFinder(controls, model, { onFind, onStep }) {
  const finder = { matches: [] };
  /** The index of the match that was last stepped to, or -1. */
  let match = -1;

  function countText() {
    if (!controls.search.value.trim()) return "";
    if (finder.matches.length === 0) return "No match";
    const total = finder.matches.length.toLocaleString("en-US");
    if (match < 0) return `${total} found`;
    return `${match + 1} of ${total}`;
  }

  function showCount() {
    controls.count.textContent = countText();
    controls.next.disabled = finder.matches.length === 0;
    controls.previous.disabled = finder.matches.length === 0;
  }

  function find() {
    finder.matches = model.find(controls.search.value);
    match = -1;
    onFind();
    showCount();
  }

  function stepMatch(step) {
    const count = finder.matches.length;
    if (count === 0) return;
    if (match < 0 && step < 0) match = count - 1;
    else match = (match + step + count) % count;
    onStep(finder.matches[match]);
    showCount();
  }

  controls.search.addEventListener("input", find);
  controls.search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    stepMatch(event.shiftKey ? -1 : 1);
  });
  controls.previous.addEventListener("click", () => stepMatch(-1));
  controls.next.addEventListener("click", () => stepMatch(1));
  showCount();
  return finder;
}
