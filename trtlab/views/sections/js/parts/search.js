// What the tables' and the graph's search boxes share.

/** A label that was shortened to fit a plot or a box may count the nodes that it leaves out, as in "+3". */
const NODE_COUNT = /^\+\d+$/;

/** The words to look for. "…" stands for whatever a shortened label leaves out, so it only parts words. */
export function searchWords(query) {
  const words = query.toLowerCase().split(/[\s…]+/);
  return words.filter((word, place) => word && !(place > 0 && NODE_COUNT.test(word)));
}

export function hasWords(text, words) {
  const lowered = text.toLowerCase();
  return words.every((word) => lowered.includes(word));
}
