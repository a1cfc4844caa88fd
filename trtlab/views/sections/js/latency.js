// The Latency section: the whole engine against shape, the slowest layers, and those that grow most.

import { barList, legend } from "./parts/bars.js";
import { BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY } from "./parts/colours.js";
import { absent, box, field, heading, html, note, redraw, setOptions } from "./parts/dom.js";
import { myelinNote, NO_TIMES, NOTHING_MEASURED, runFacts, timeHeading, timesNote } from "./parts/notes.js";
import { createShapeChart } from "./parts/shape_chart.js";
import { createShapeTable } from "./parts/shape_table.js";
import { figureColumns } from "./parts/table.js";
import { counted, isKnown, MISSING, number, percent, whole } from "./parts/text.js";

const PRECISION_COLOURS = { FP16: BLUE, FP32: ORANGE, INT8: GREEN, FP8: PINK, BF16: SKY, FP4: RED };
const SLOWEST_LAYERS = 10;
const NOT_TIMED = "The whole engine was not timed. `trtlab explore` times it, and so does trtexec with --exportTimes.";

const COLUMNS = [
  ...figureColumns(number, { median_ms: "median ms", p90_ms: "p90 ms", p99_ms: "p99 ms", throughput_qps: "runs/s" }),
  { key: "busy_ms", heading: "busy ms", numeric: true, write: number, pageOnly: true },
  { key: "graph_ms", heading: "CUDA graph ms", numeric: true, write: number, pageOnly: true },
  { key: "caution", heading: "caution" },
  ...figureColumns(number, {
    iqr_ms: "IQR ms",
    enqueue_ms: "enqueue ms",
    h2d_ms: "H2D ms",
    d2h_ms: "D2H ms",
  }),
  { key: "host_latency_ms", csvOnly: true },
  { key: "with_transfers_ms", heading: "with transfers ms", numeric: true, write: number, pageOnly: true },
  ...figureColumns(number, { first_run_ms: "first run ms" }),
  { key: "first_run_after", heading: "after" },
  ...figureColumns(whole, { samples: "runs" }),
  { key: "layer_sum_ms", csvOnly: true },
  ...["busy_ms", "graph_ms", "second_block_ms"].map((key) => ({ key, csvOnly: true, csvLast: true })),
];

const timedShapes = (view) => view.shapes.filter((shape) => isKnown(shape.median_ms));
const precisionColour = (precision) => PRECISION_COLOURS[precision] ?? GREY;

function layerBar(view, row, parts, cells) {
  return {
    key: row.key,
    label: row.mark + row.label,
    title: row.name,
    parts,
    cells,
    picked: row.key === view.state.layer,
    pick: () => view.set({ layer: row.key }),
  };
}

/** A whole layer has the precision that the layer table shows. */
function precisionOf(view, step) {
  if (step.piece) return step.precision;
  return view.rows[step.layer].precision;
}

function timeBar(view, step) {
  const ms = view.run.ms[step.place];
  return {
    key: step.key,
    label: step.label,
    title: step.name,
    parts: [{ value: ms, colour: precisionColour(precisionOf(view, step)) }],
    cells: [number(ms), percent(ms / view.run.totalMs || 0)],
    picked: view.isPicked(step),
    pick: () => view.set({ layer: step.layer, piece: step.piece }),
  };
}

/** An opened Myelin layer is ranked piece by piece. */
function slowestLayers(view) {
  const { run } = view;
  if (!run) return absent(NO_TIMES);
  const timed = run.steps.filter((step) => isKnown(step.layer));
  timed.sort((a, b) => run.ms[b.place] - run.ms[a.place]);
  const slowest = timed.slice(0, SLOWEST_LAYERS);
  const bars = slowest.map((step) => timeBar(view, step));
  const precisions = new Set(slowest.map((step) => precisionOf(view, step) ?? "precision not known"));
  const summed = view.isTraced ? counted(run.kernelCount, "kernel") : counted(timed.length, "timed layer");
  const sum = `All ${summed} sum to ${number(run.totalMs)} ms.`;
  return [
    heading(`Slowest layers${view.atShape}`),
    barList("slowest", [timeHeading(view), "share"], bars),
    legend([...precisions].map((label) => ({ label, colour: precisionColour(label) }))),
    note(sum, timesNote(view), myelinNote(view)),
  ];
}

function growthBar(view, growth) {
  const parts = [
    { value: growth.from_ms, colour: GREY },
    { value: growth.added_ms, colour: RED },
  ];
  const ratio = isKnown(growth.ratio) ? `${number(growth.ratio)}×` : MISSING;
  const exponent = growth.exponent?.toFixed(2) ?? MISSING;
  return layerBar(view, view.rows[growth.row], parts, [`+${number(growth.added_ms)}`, ratio, exponent]);
}

function growingLayers(view) {
  if (!view.shape.times) return null;
  const line = view.dim?.lines.find(({ shapes }) => shapes.includes(view.state.measurement));
  const from = line?.timed_sizes[0];
  const to = line?.timed_sizes.at(-1);
  if (from === to) {
    const dim = view.dim?.label ?? "one dim";
    return absent(
      `To see which layers grow fastest, measure a second shape that differs from this one only in ${dim}.`,
    );
  }
  let title = `Layers that add most time as ${view.dim.label} grows from ${whole(from)} to ${whole(to)}`;
  if (line.held) title += `, at ${line.held}`;
  if (line.growth.length === 0) {
    return [heading(title), note("No layer takes longer at the largest size than at the least.")];
  }
  const bars = line.growth.map((growth) => growthBar(view, growth));
  return [
    heading(title),
    barList("growth", ["added ms", "ratio", "exponent"], bars),
    legend([
      { label: `time at ${whole(from)}`, colour: GREY },
      { label: `added by ${whole(to)}`, colour: RED },
    ]),
    note(
      line.by_kernels ? "Computed from kernel times." : "Computed from the profiler's layer times.",
      "The exponent is the slope of log time against log size: 0 is flat, 1 linear, 2 quadratic.",
      line.is_flat && "All layers together grow little or not at all, so this ranking may be mostly noise.",
    ),
  ];
}

function chartTitle(view) {
  const time = view.measured.is_cpu ? "CPU latency" : "GPU compute time";
  return heading(`${time} of profile ${view.state.profile}`);
}

function chartNote(view, hasLines) {
  const timed = timedShapes(view);
  if (timed.length === 0) return absent(view.shape ? NOT_TIMED : NOTHING_MEASURED);
  const sentences = [`${view.source}; ${view.measured.origin.median_ms}.`];
  if (hasLines && timed.some((shape) => shape.point?.includes("opt"))) sentences.push("A ring marks the opt shape.");
  if (hasLines && timed.some((shape) => shape.noisy)) sentences.push("A hollow point is noisy.");
  if (hasLines && timed.some((shape) => shape.placement_sensitive)) {
    sentences.push("A diamond marks a shape whose time depends on where its activations lie in memory.");
  }
  return note(sentences);
}

export function mount(view, root) {
  const title = box("tl-top");
  const dimSelect = html("select", {
    "aria-label": "Plot against",
    onchange: () => view.set({ dim: dimSelect.value }),
  });
  const dimField = field("Plot against", dimSelect);
  const chart = createShapeChart(view, { name: "latency", height: 300, hasMarks: true });
  const notes = box("tl-notes");
  const rankings = box("tl-rankings");
  const table = createShapeTable(view, {
    name: "latency",
    title: "Latency by shape",
    figures: COLUMNS,
    hasFigures: () => timedShapes(view).length > 0,
  });
  root.append(box("tl-titled", title, dimField), chart.element, notes, rankings, table.element);

  function draw() {
    const dims = view.movingDims.map((dim) => [dim.label, dim.label]);
    setOptions(dimSelect, dims, view.dim?.label);
    dimField.hidden = dims.length < 2;
    redraw(title, view.shape && chartTitle(view));
    chart.draw((shape) => shape.median_ms, "median ms");
    const hasLines = chart.element.querySelector("svg") !== null;
    redraw(notes, chartNote(view, hasLines), runFacts(view, ["Idle", "Placement"]));
    redraw(rankings, view.shape && [box("tl-ranking", slowestLayers(view)), box("tl-ranking", growingLayers(view))]);
    table.draw();
  }

  return { draw, destroy: chart.destroy };
}
