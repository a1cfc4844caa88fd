// A time against one dim, as lines through the measured shapes. Where no two shapes line up: as bars.

// An axis is logarithmic once its largest value is this many times its least, as in views/latency_plot.py.
const LOG_SPAN = 8;
const PAPER_WIDTH = 760;

function linearTicks(high, count) {
  const rough = (high || 1) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough) * power;
  return Array.from({ length: Math.max(Math.ceil(high / step), 1) + 1 }, (_, at) => at * step);
}

function logTicks(low, high) {
  const first = Math.floor(Math.log10(low)), factors = high / low < 300 ? [1, 2, 5] : [1];
  const decades = Array.from({ length: Math.ceil(Math.log10(high)) - first + 1 }, (_, at) => 10 ** (first + at));
  const ticks = decades.flatMap((decade) => factors.map((factor) => factor * decade));
  return ticks.filter((_, at) => !(ticks[at + 1] <= low) && !(ticks[at - 1] >= high));
}

// `lines` are {label, colour, picked, points: [{x, y, key, title, hollow, ring, picked, pick}]}.
function lineChart({ lines, xLabel, yLabel, width, height }) {
  const points = lines.flatMap((line) => line.points);
  const xs = [...new Set(points.map((point) => point.x))].sort((a, b) => a - b);
  const [low, high] = [Math.min, Math.max].map((end) => end(...points.map((point) => point.y)));
  const spans = (least, most, ratio) => least > 0 && most >= ratio * least;
  const isLogY = spans(low, high, LOG_SPAN) && spans(xs[0], xs.at(-1), LOG_SPAN);
  // Log sizes under linear times make steady growth look explosive, so only a very wide range gets them.
  const isLog = isLogY || spans(xs[0], xs.at(-1), 200);
  const [warp, warpY] = [isLog, isLogY].map((flag) => (flag ? Math.log : (value) => value));
  const ticks = isLogY ? logTicks(low, high) : linearTicks(high, height < 240 ? 4 : 6);
  const tickText = (tick) => tick.toLocaleString("en-US", { maximumFractionDigits: 9 });
  const left = 14 + 7 * Math.max(...ticks.map((tick) => tickText(tick).length));
  const [right, top, bottom] = [width - 6, 38, height - 40];
  const span = warp(xs.at(-1)) - warp(xs[0]);
  const x = (value) => left + 18 + (right - left - 36) * (span ? (warp(value) - warp(xs[0])) / span : 0.5);
  const y = (value) => bottom - ((bottom - top) * (warpY(value) - warpY(ticks[0]))) / (warpY(ticks.at(-1)) - warpY(ticks[0]));
  const text = (atX, atY, anchor, content, name = "tl-tick") =>
    svg("text", { x: atX, y: atY, "text-anchor": anchor, class: name }, content);
  let free = -Infinity;
  const xTick = (value) => {
    const half = 4 * whole(value).length + 3;
    if (x(value) - half < free) return null;
    free = x(value) + half;
    return text(x(value), bottom + 17, "middle", whole(value));
  };
  const mark = (point, colour) => {
    const centre = { cx: x(point.x), cy: y(point.y) };
    return svg(
      "g",
      { class: "tl-point", onclick: point.pick, "data-shape": point.key },
      svg("title", {}, point.title),
      svg("circle", { ...centre, r: 11, fill: "transparent" }),
      point.ring && svg("circle", { ...centre, r: 7.5, fill: "none", stroke: colour }),
      svg("circle", { ...centre, r: 3.6, fill: colour, stroke: colour, "stroke-width": 1.6, class: point.hollow && "tl-hollow" }),
    );
  };
  const path = (line) =>
    svg(
      "g",
      { opacity: line.picked ? 1 : 0.7 },
      svg("polyline", {
        points: line.points.map((point) => `${x(point.x)},${y(point.y)}`).join(" "),
        fill: "none", stroke: line.colour, "stroke-width": line.picked ? 2.6 : 1.3, "stroke-linejoin": "round",
      }),
      line.points.map((point) => mark(point, line.colour)),
    );
  const at = points.find((point) => point.picked);
  const side = at && (x(at.x) > right - 50 ? "end" : x(at.x) < left + 40 ? "start" : "middle");
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${yLabel} against ${xLabel}. ${at?.title ?? ""}` },
    text(0, 11, "start", yLabel + (isLogY ? " (log scale)" : "")),
    ticks.map((tick) => [
      svg("line", { x1: left, x2: right, y1: y(tick), y2: y(tick), class: "tl-grid" }),
      text(left - 8, y(tick) + 4, "end", tickText(tick)),
    ]),
    xs.map(xTick),
    text((left + right) / 2, height - 4, "middle", xLabel + (isLog ? " (log scale)" : "")),
    at && svg("line", { x1: x(at.x), x2: x(at.x), y1: y(at.y), y2: bottom, class: "tl-guide" }),
    [...lines].sort((a, b) => a.picked - b.picked).map(path),
    at && text(x(at.x), y(at.y) - 13, side, `${number(at.y)} ms`, "tl-value"),
  );
}

// `draw(...what)` shows what `paint(width, ...what)` gives, and does so again whenever the width changes.
function createWideChart(view, name, paint) {
  const element = html("div", { class: "tl-chart", "data-chart": name });
  let last = null, width = 0;
  const observer = new ResizeObserver(() =>
    requestAnimationFrame(() => last && element.clientWidth && element.clientWidth !== width && draw(...last)),
  );
  observer.observe(element);

  function draw(...what) {
    last = what;
    width = view.printing.matches ? PAPER_WIDTH : element.clientWidth || width || PAPER_WIDTH;
    redraw(element, paint(width, ...what));
  }

  return { element, draw, destroy: () => observer.disconnect() };
}

// `draw(msOf, label)` plots msOf(shape) for the picked profile.
function createShapeChart(view, { name, height, marks }) {
  return createWideChart(view, name, (width, msOf, label) => {
    const { shapes } = view.measured, { measurement } = view.state, dim = view.dim;
    const point = (key) => ({
      key, x: shapes[key].sizes[dim?.place], y: msOf(shapes[key]), picked: key === measurement,
      title: `${shapes[key].label}: ${number(msOf(shapes[key]))} ms`, pick: () => view.set({ measurement: key }),
      hollow: marks && shapes[key].noisy, ring: marks && shapes[key].point?.includes("opt"),
    });
    const known = (keys) => keys.map(point).filter((each) => isKnown(each.y));
    const lines = (dim?.lines ?? [])
      .map((line) => ({ label: line.held, points: known(line.shapes), picked: line.shapes.includes(measurement) }))
      .filter((line) => line.points.length > (line.picked ? 0 : 1));
    if (!lines.some((line) => line.points.length > 1)) {
      const rows = known(view.profile.shapes).map((each) => ({
        ...each, label: shapes[each.key].label, parts: [{ value: each.y, colour: SERIES[0] }], cells: [number(each.y)],
      }));
      return rows.length > 0 && barList(name, [label], rows);
    }
    const isCrowded = lines.length > SERIES.length;
    lines.forEach((line, at) => (line.colour = isCrowded ? (line.picked ? SERIES[0] : GREY) : SERIES[at]));
    const entries = isCrowded ? [...lines.filter((line) => line.picked), { label: "other sizes", colour: GREY }] : lines;
    return [lineChart({ lines, xLabel: dim.label, yLabel: label, width, height }), lines[0].label && legend(entries)];
  });
}
