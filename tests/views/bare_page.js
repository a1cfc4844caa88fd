// Hands the viewer and the graph to the scripts of tests and benchmarks.

import { createGraph } from "../../trtlab/views/sections/js/graph/graph.js";
import { createModel } from "../../trtlab/views/sections/js/graph/model.js";
import { svg } from "../../trtlab/views/sections/js/parts/dom.js";
import { createViewer } from "../../trtlab/views/sections/js/viewer/viewer.js";

export function start(sections) {
  window.createViewer = (payload) => createViewer(payload, sections);
  window.createGraph = createGraph;
  window.createGraphModel = createModel;
  window.svg = svg;
}
