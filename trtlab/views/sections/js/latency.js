// The whole engine's latency against shape, the slowest layers at the picked shape, and those that grow most.

const PRECISION_COLOURS = { FP16: SERIES[0], FP32: SERIES[1], INT8: SERIES[2], FP8: SERIES[3], BF16: SERIES[4], FP4: SERIES[5] };
const SLOWEST_LAYERS = 10;

const LATENCY_COLUMNS = [
  ...figureColumns(number, { median_ms: "median ms", p90_ms: "p90 ms", p99_ms: "p99 ms", throughput_qps: "runs/s" }),
  { key: "caution", heading: "caution" },
  ...figureColumns(number, {
    iqr_ms: "IQR ms", enqueue_ms: "enqueue ms", h2d_ms: "H2D ms", d2h_ms: "D2H ms",
    host_latency_ms: "with transfers ms", first_run_ms: "first run ms",
  }),
  { key: "first_run_after", heading: "after" },
  ...figureColumns(whole, { samples: "runs" }),
  { key: "layer_sum_ms", csvOnly: true },
];

const timedShapes = (view) => view.shapes.filter((shape) => isKnown(shape.median_ms));

function layerBar(view, row, parts, cells) {
  const label = row.mark + row.label, picked = row.key === view.state.layer;
  return { key: row.key, label, title: row.name, parts, cells, picked, pick: () => view.set({ layer: row.key }) };
}

function slowestLayers(view) {
  if (!view.shape?.times) return absent(NO_TIMES);
  const timed = view.rows.filter((row) => isKnown(view.msOf(row)));
  const rows = timed.sort((a, b) => view.msOf(b) - view.msOf(a)).slice(0, SLOWEST_LAYERS);
  const colourOf = (precision) => PRECISION_COLOURS[precision] ?? GREY;
  const bar = (row) =>
    layerBar(view, row, [{ value: view.msOf(row), colour: colourOf(row.precision) }], [number(view.msOf(row)), percent(view.shareOf(row))]);
  const precisions = [...new Set(rows.map((row) => row.precision ?? "precision not known"))];
  return [
    heading(`Slowest layers${view.atShape}`),
    barList("slowest", [`${view.shape.statistic} ms`, "share"], rows.map(bar)),
    legend(precisions.map((label) => ({ label, colour: colourOf(label) }))),
    note(`All ${counted(timed.length, "timed layer")} sum to ${number(view.shape.layer_sum_ms)} ms.`, timesNote(view), opaqueNote(view)),
  ];
}

function growingLayers(view) {
  if (!view.shape?.times) return null;
  const line = view.dim?.lines.find((each) => each.shapes.includes(view.state.measurement));
  const [from, to] = [line?.timed_sizes[0], line?.timed_sizes.at(-1)];
  if (from === to) {
    return absent(`To see which layers grow fastest, measure a second shape that differs from this one only in ${view.dim?.label ?? "one dim"}.`);
  }
  const title = heading(`Layers that add most time as ${view.dim.label} grows from ${whole(from)} to ${whole(to)}${line.held && `, at ${line.held}`}`);
  if (!line.growth.length) return [title, note("No layer takes longer at the largest size than at the least.")];
  const bar = (item) =>
    layerBar(
      view, view.rows[item.row],
      [{ value: item.from_ms, colour: GREY }, { value: item.added_ms, colour: SERIES[5] }],
      [`+${number(item.added_ms)}`, isKnown(item.ratio) ? `${number(item.ratio)}×` : MISSING, item.exponent?.toFixed(2) ?? MISSING],
    );
  return [
    title,
    barList("growth", ["added ms", "ratio", "exponent"], line.growth.map(bar)),
    legend([{ label: `time at ${whole(from)}`, colour: GREY }, { label: `added by ${whole(to)}`, colour: SERIES[5] }]),
    note(
      "Computed from the layer times. The exponent is the slope of log time against log size: 0 is flat, 1 linear, 2 quadratic.",
      line.is_flat && "All layers together grow little or not at all, so this ranking may be mostly noise.",
    ),
  ];
}

function mountLatency(view, root) {
  const chart = createShapeChart(view, { name: "latency", height: 300, marks: true });
  const table = createShapeTable(view, "latency", "Latency by shape", LATENCY_COLUMNS, () => timedShapes(view).length > 0);
  const along = html("select", { "aria-label": "Plot against", onchange: () => view.set({ dim: along.value }) });
  const [title, axis, notes, layers] = [box("tl-top"), field("Plot against", along), box("tl-notes"), box("tl-rankings")];
  root.append(box("tl-titled", title, axis), chart.element, notes, layers, table.element);

  function draw() {
    const { origin, is_cpu } = view.measured, timed = timedShapes(view);
    setOptions(along, view.movingDims.map((dim) => [dim.label, dim.label]), view.dim?.label);
    axis.hidden = view.movingDims.length < 2;
    redraw(title, view.shape && heading(`${is_cpu ? "CPU latency" : "GPU compute time"} of profile ${view.state.profile}`));
    chart.draw((shape) => shape.median_ms, "median ms");
    const hasLines = chart.element.querySelector("svg");
    redraw(notes, timed.length ? note(
      `${view.source}; ${origin.median_ms}.`,
      hasLines && timed.some((shape) => shape.point?.includes("opt")) && "A ring marks the opt shape.",
      hasLines && timed.some((shape) => shape.noisy) && "A hollow point is noisy.",
    ) : absent(view.shape
      ? "The whole engine was not timed. trtlab.explore times it, and so does trtexec with --exportTimes."
      : NOTHING_MEASURED));
    redraw(layers, view.shape && [slowestLayers, growingLayers].map((ranking) => box("tl-ranking", ranking(view))));
    table.show();
  }

  return { draw, destroy: chart.destroy };
}
