// The Time section: where the picked shape's time goes, from modules down to layers and kernels.

import { downloadCsv } from "./parts/csv.js";
import { absent, box, button, heading, html, note, redraw } from "./parts/dom.js";
import { NO_TIMES, NOTHING_MEASURED, runFacts } from "./parts/notes.js";
import { isKnown, number, percent } from "./parts/text.js";
import { createDrill } from "./time/drill.js";
import { icicle } from "./time/icicle.js";
import { createRoofline } from "./time/roofline.js";
import { rowsBelow } from "./time/rows.js";
import { colouredParts, sharesAcrossShapes } from "./time/shares.js";
import { createTree } from "./time/tree.js";
import { createTreeTable } from "./time/tree_table.js";

const GROUPINGS = { module: "Module", kind: "Kind", source: "Source" };
const CSV_FIGURES = [
  ...["level", "name", "count", "time_ms", "share", "flops", "floor_ms", "bound"],
  ...["traffic_bytes", "efficiency", "counted_share", "source_line"],
];

const MYELIN_IS_CLOSED = "Most of the time is in a Myelin layer, and only a kernel trace can see inside that.";

/** The profile's shapes that have the same kind of time as the picked one, each with its key and its run. */
function timedShapes(view) {
  const all = view.profile.shapes.map((key) => ({ key, shape: view.measured.shapes[key], run: view.runAt(key) }));
  return all.filter(({ run }) => run?.basis.name === view.run.basis.name);
}

/** Which time is shown, and how much of it was placed and counted. */
function basisNote(view) {
  const { basis, coverage, totalMs } = view.run;
  const sentences = [`${view.source}.`, `Rows divide ${number(totalMs)} ms of ${basis.words}, ${basis.origin}.`];
  if (coverage.in_module > 0) sentences.push(`${percent(coverage.in_module)} of it is placed in a module.`);
  if (coverage.time_counted > 0) {
    sentences.push(`FLOPs were counted for ${percent(coverage.time_counted)} of it, from the ONNX graph.`);
  } else {
    sentences.push("FLOPs and floors need a study that `trtlab explore` made from the ONNX model.");
  }
  if (coverage.time_with_floor > 0) {
    sentences.push(
      "A floor is the least time that the measured peaks allow, and efficiency is the floor as a share of the time.",
    );
  }
  return note(sentences);
}

function csvLines(view, rows) {
  const context = { profile: view.state.profile, shape: view.shape.shape, time: view.timeWords, source: view.source };
  const lines = rows.map((row) => [...CSV_FIGURES.map((key) => row[key]), ...Object.values(context)]);
  return [[...CSV_FIGURES, ...Object.keys(context)], ...lines];
}

export function mount(view, root) {
  const drill = createDrill();
  const title = box("tl-top");
  const top = box("tl-time-top");
  const table = createTreeTable(drill, {
    toggle,
    close: redrawing(drill.close),
    unfold: redrawing(drill.toggleUnfolded),
    showMore: redrawing(drill.showMore),
  });
  const selected = box("tl-time-selected");
  const notes = box("tl-notes");
  const shares = box("tl-shares");
  const roofline = createRoofline(view);
  const tools = html("div", { class: "tl-tools" });
  const body = box(
    "tl-time-body",
    top,
    table.element,
    selected,
    notes,
    box("tl-time-charts", shares, roofline.element),
  );
  root.append(box("tl-titled", title, tools), body);

  /** What the user chose to divide by. Until then it is modules, or kinds where there are none. */
  let chosenBy = null;
  let tree = {};
  /** What is on show, for the parts that draw it. */
  let shown = null;
  let rows = [];
  /** The step of the selected layer when the section was last drawn. */
  let drawnPick;

  function redrawing(change) {
    return (...values) => {
      change(...values);
      draw();
    };
  }

  function pickedStep() {
    return view.run.stepsOfLayer(view.state.layer).find(view.isPicked);
  }

  function isUnpickedLayer({ step }) {
    return isKnown(step?.layer) && !view.isPicked(step);
  }

  /** Open a node. If it is a layer or a piece of one, select that in every view. */
  function goTo(node) {
    drill.goTo(node, view.run);
    if (isUnpickedLayer(node)) {
      drawnPick = node.step.key;
      view.set({ layer: node.step.layer, piece: node.step.piece });
    } else {
      draw();
    }
  }

  /** A click closes an open row, unless that is a layer which it has yet to select. */
  function toggle({ node, opens }) {
    if (!opens || !drill.isOpen(node) || isUnpickedLayer(node)) {
      goTo(node);
      return;
    }
    drill.close(node);
    draw();
  }

  function showPicked() {
    const step = shown && pickedStep();
    if (!step) return null;
    const node = drill.showStep(shown.root, step, view.run);
    draw();
    return node;
  }

  /** Rows that open in or above the window would move the view that the user has just clicked in. */
  function followPick() {
    const step = pickedStep();
    if (step && step.key !== drawnPick) {
      const { top: fromTop, height } = body.getBoundingClientRect();
      if (rows.length === 0 || height === 0 || fromTop >= innerHeight) drill.showStep(shown.root, step, view.run);
    }
    drawnPick = step?.key;
  }

  function selectedLine() {
    const step = pickedStep();
    if (!step) return note(`Click a row to open it, down to its ${view.isTraced ? "kernels" : "layers"}.`);
    return [
      html("span", { class: "tl-selected", title: step.name }, `Selected: ${step.label}`),
      view.run.ms[step.place] > 0 &&
        button("Show in the tree", () => table.focus(showPicked()), { "data-key": "find" }),
      button("Details", view.reveal, { "data-key": "details" }),
    ];
  }

  function toolButtons(by) {
    const choices = Object.entries(GROUPINGS).map(([name, label]) => {
      const choose = redrawing(() => {
        chosenBy = name;
      });
      return button(label, choose, { "data-key": `by-${name}`, "aria-pressed": String(name === by) });
    });
    return [
      html(
        "div",
        { class: "tl-switch", role: "group", "aria-label": "Divide by" },
        html("span", {}, "Divide by"),
        choices,
      ),
      button("Collapse", () => redrawing(drill.closeAll)(shown.root), { "data-key": "collapse" }),
      button("Download CSV", () => downloadCsv(view.name, "breakdown", csvLines(view, rows)), { "data-key": "csv" }),
    ];
  }

  function drawRun() {
    const { whyUnplaced, defaultGrouping } = view.run;
    const by = chosenBy ?? defaultGrouping;
    const shapeRuns = timedShapes(view);
    if (tree.steps !== view.steps || tree.key !== by || view.isTraced !== shown?.isTraced) {
      const runs = shapeRuns.map(({ run }) => run);
      tree = createTree(view.steps, by, runs);
    }
    shown = { view, by, isTraced: view.isTraced, shapeRuns, root: tree, current: drill.current(tree) };
    shown.parts = colouredParts(shown, drill);
    followPick();
    rows = rowsBelow(tree, drill, view.run);

    let why = whyUnplaced[by];
    if (!chosenBy && by === "kind") why = `Divided by kind of work. ${whyUnplaced.module ?? MYELIN_IS_CLOSED}`;
    redraw(title, heading(`Where the ${view.timeWords} goes${view.atShape}`));
    redraw(tools, toolButtons(by));
    redraw(top, runFacts(view), why && note(why), icicle(shown, drill, goTo));
    table.draw(rows, shown);
    redraw(selected, selectedLine());
    redraw(notes, basisNote(view));
    redraw(shares, sharesAcrossShapes(shown));
    roofline.draw(shown);
  }

  function draw() {
    body.hidden = !view.run;
    if (view.run) {
      drawRun();
      return;
    }
    shown = null;
    redraw(title, absent(view.shape ? NO_TIMES : NOTHING_MEASURED));
    redraw(tools);
    roofline.draw(null);
  }

  return { draw, reveal: showPicked, destroy: roofline.destroy };
}
