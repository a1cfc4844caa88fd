// Bytes by layer, and bytes over time.

const [IO_WASH, BOUND_WASH] = [`${SERIES[2]}55`, "#f3d596"];

// The frame of a chart of bytes from 0 to `high`, over x from `first` to `last`.
function bytesFrame({ width, height, high, first, last, xLabel }) {
  const power = [1, 2, 3, 4].filter((step) => high >= 2 * 1024 ** step).length;
  const ticks = linearTicks(high / 1024 ** power, 4), most = ticks.at(-1) * 1024 ** power;
  const [left, right, top, bottom] = [46, width - 6, 38, height - 40];
  const x = (value) => left + ((right - left) * (value - first)) / (last - first || 1);
  const y = (count) => bottom - ((bottom - top) * count) / most;
  const text = (atX, atY, anchor, content, name = "tl-tick") =>
    svg("text", { x: atX, y: atY, "text-anchor": anchor, class: name }, content);
  const axes = [
    text(0, 11, "start", BYTE_UNITS[power]),
    ticks.map((tick) => [
      svg("line", { x1: left, x2: right, y1: y(tick * 1024 ** power), y2: y(tick * 1024 ** power), class: "tl-grid" }),
      text(left - 8, y(tick * 1024 ** power) + 4, "end", whole(tick)),
    ]),
    text((left + right) / 2, height - 4, "middle", xLabel),
  ];
  const xTicks = linearTicks(last, Math.max(Math.floor(width / 110), 2)).filter((tick) => tick <= last);
  const xTick = (tick) => text(x(tick), bottom + 17, "middle", whole(tick));
  return { x, y, text, axes, xTicks, xTick, left, right, top, bottom };
}

function livenessChart(view, live, width) {
  const { curve, top: peak, reference } = live, io = live.io_bytes ?? 0, height = 280;
  const high = Math.max(curve[peak] + io, reference?.fits ? reference.bytes : 0);
  const frame = bytesFrame({ width, height, high, first: -0.5, last: curve.length - 0.5, xLabel: "layer, in running order" });
  const { x, y, text, left, right, top, bottom } = frame;
  // Layers thinner than a pixel share a step, as high as the highest of them.
  const stride = Math.ceil(curve.length / width);
  const groups = Array.from({ length: Math.ceil(curve.length / stride) }, (_, at) => curve.slice(at * stride, (at + 1) * stride));
  const steps = (extra) =>
    groups.map((group, at) => `V${y(Math.max(...group) + extra).toFixed(1)}H${x(at * stride + group.length - 0.5).toFixed(1)}`).join("");
  const area = (extra, style) => svg("path", { d: `M${left},${bottom}${steps(extra)}V${bottom}Z`, ...style });
  const picked = view.state.layer < curve.length ? view.state.layer : null;
  const within = (order) => Math.min(Math.max(order, 0), curve.length - 1);
  const about = (order) => `${view.rows[order].mark}${view.rows[order].label}: ${live.is_exact ? "" : "at least "}${size(curve[order])} live`;
  const title = svg("title");
  // A layer can be far thinner than a pixel, so the pointer takes the highest one under its pixel.
  function pointed(event) {
    const { left: start, width: shown } = event.currentTarget.getBoundingClientRect();
    const orderAt = (clientX) => within(Math.floor(((((clientX - start) * width) / shown - left) / (right - left)) * curve.length));
    const under = curve.slice(orderAt(event.clientX), orderAt(event.clientX + 1) + 1);
    return orderAt(event.clientX) + (under.length > 2 ? under.indexOf(Math.max(...under)) : 0);
  }
  function step(event) {
    const from = picked ?? peak;
    const order = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: curve.length, Enter: peak }[event.key];
    if (!isKnown(order)) return;
    event.preventDefault();
    view.set({ layer: within(order) });
  }
  const side = x(peak) > right - 100 ? "end" : x(peak) < left + 100 ? "start" : "middle";
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, class: "tl-point", role: "slider", tabindex: 0, "data-key": "liveness",
      "aria-label": "Layer, by live memory", "aria-valuemin": 0, "aria-valuemax": curve.length - 1,
      "aria-valuenow": picked ?? peak, "aria-valuetext": about(picked ?? peak), onkeydown: step,
      onclick: (event) => view.set({ layer: pointed(event) }), onpointermove: (event) => (title.textContent = about(pointed(event))) },
    title, frame.axes, frame.xTicks.filter(Number.isInteger).map(frame.xTick),
    io > 0 && area(io, { fill: IO_WASH }),
    area(0, live.is_exact ? { fill: SERIES[1] } : { fill: BOUND_WASH, stroke: SERIES[1], "stroke-dasharray": "3 2" }),
    reference?.fits && svg("line", { x1: left, x2: right, y1: y(reference.bytes), y2: y(reference.bytes), class: "tl-guide" }),
    isKnown(picked) && svg("line", { x1: x(picked), x2: x(picked), y1: top, y2: bottom, class: "tl-cursor" }),
    svg("circle", { cx: x(peak), cy: y(curve[peak]), r: 4, fill: "currentColor" }),
    text(x(peak), y(curve[peak] + io) - 9, side, `${live.is_exact ? "Peak" : "At least"} ${size(curve[peak])}${io ? " plus I/O" : ""}`, "tl-value"),
  );
  return [
    chart,
    legend(present([
      live.is_exact ? { label: "Live activations", colour: SERIES[1] } : { label: "Live activations, at least", colour: BOUND_WASH },
      io > 0 && { label: `I/O buffers, ${size(io)}`, colour: IO_WASH },
      reference && { label: reference.label + (reference.fits ? "" : " (off this scale)"), dashed: true },
    ])),
    note(isKnown(picked) ? `Selected ${about(picked)}.` : "Click a layer to select it."),
  ];
}

function timelineChart({ phases, series }, width) {
  const height = 250, high = Math.max(...series.map((each) => each.peak));
  const frame = bytesFrame({ width, height, high, first: 0, last: phases.at(-1).to * 1.02, xLabel: "seconds since the study began" });
  const { x, y, text, top, bottom } = frame;
  const band = (phase) => [
    svg("rect", { x: x(phase.from), y: top, width: Math.max(x(phase.to) - x(phase.from), 1), height: bottom - top, fill: `${GREY}22` }),
    text(x((phase.from + phase.to) / 2), top - 7, "middle", phase.name),
  ];
  // A lone sample is a line of no length, which its round cap makes a dot.
  const line = (run, colour) =>
    run.length > 0 && svg("polyline", {
      points: [run[0], ...run].map(([seconds, count]) => `${x(seconds)},${y(count)}`).join(" "), fill: "none",
      stroke: colour, "stroke-width": run.length > 1 ? 2 : 6, "stroke-linecap": "round", "stroke-linejoin": "round",
    });
  return [
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Memory over time. ${series.map((each) => each.label).join(". ")}` },
      phases.map(band), frame.axes, frame.xTicks.map(frame.xTick),
      series.map(({ runs, colour }) => runs.map((run) => line(run, colour))),
    ),
    legend(series),
  ];
}
