// Knowing when the page is laid out for paper.

/** `onChange` is called as printing starts and ends. Returns `isPrinting()`, and `stop()` to stop watching. */
export function watchPrinting(onChange) {
  const printMedia = matchMedia("print");
  const listening = new AbortController();
  let isPreparing = false;

  function prepare(event) {
    isPreparing = event.type === "beforeprint";
    onChange();
  }

  // Chromium counts the pages before it reports the media's change, and drops whatever grows after that.
  // So the sections take their size for paper at "beforeprint", which comes first.
  addEventListener("beforeprint", prepare, { signal: listening.signal });
  addEventListener("afterprint", prepare, { signal: listening.signal });
  printMedia.addEventListener("change", onChange, { signal: listening.signal });
  return { isPrinting: () => isPreparing || printMedia.matches, stop: () => listening.abort() };
}
