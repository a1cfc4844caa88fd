// The profile picker, and a slider per dynamic dim that stops only at measured sizes.

import { box, field, html, redraw, setOptions } from "../parts/dom.js";
import { NOTHING_MEASURED } from "../parts/notes.js";
import { isKnown, number, size, whole } from "../parts/text.js";

/** The sizes at which the profile's dim number `place` was measured, rising. */
function measuredSizes(view, place) {
  const sizes = view.profile.shapes.map((key) => view.measured.shapes[key].sizes[place]);
  return [...new Set(sizes)].filter(isKnown).sort((a, b) => a - b);
}

/** A sweep need not be a grid: of the shapes with this size, the one that moves the other sliders least. */
function nearestShape(view, place, wantedSize) {
  const stopsByDim = view.profile.dims.map((_, dim) => measuredSizes(view, dim));
  const sizesOf = (key) => view.measured.shapes[key].sizes;

  function stepsTo(key) {
    let steps = 0;
    for (const [dim, stops] of stopsByDim.entries()) {
      steps += Math.abs(stops.indexOf(sizesOf(key)[dim]) - stops.indexOf(view.shape.sizes[dim]));
    }
    return steps;
  }

  const candidates = view.profile.shapes.filter((key) => sizesOf(key)[place] === wantedSize);
  return candidates.sort((a, b) => stepsTo(a) - stepsTo(b))[0];
}

function createSlider(view, place) {
  const name = html("span");
  const value = html("b");
  const input = html("input", { type: "range", min: 0, step: 1, oninput: move });
  const element = html("label", { class: "tl-field tl-slider" }, name, input, value);

  function move() {
    const wantedSize = measuredSizes(view, place)[input.value];
    view.set({ measurement: nearestShape(view, place, wantedSize) });
  }

  function draw() {
    const sizes = measuredSizes(view, place);
    const pickedSize = view.shape?.sizes[place];
    element.hidden = sizes.length < 2;
    name.textContent = view.profile.dims[place].label;
    value.textContent = whole(pickedSize);
    input.max = sizes.length - 1;
    input.value = sizes.indexOf(pickedSize);
    input.setAttribute("aria-label", name.textContent);
    input.setAttribute("aria-valuetext", whole(pickedSize));
  }

  return { element, draw };
}

function shapeText(shape) {
  if (shape.point && shape.point !== shape.label) return `${shape.label} (${shape.point})`;
  return shape.label;
}

/** The picked shape's main figures, and the selected layer. */
function readoutParts(view) {
  const { shape } = view;
  if (!shape) return NOTHING_MEASURED;
  const figure = (text, meaning) => html("span", {}, html("b", {}, text), ` ${meaning}`);
  const median = view.measured.is_cpu ? "median on the CPU, not TensorRT" : "median GPU compute";
  const layer = view.rows[view.state.layer];
  const piece = view.state.piece && view.run?.stepsOfLayer(layer.key).find(view.isPicked);
  const label = piece?.label ?? (layer && layer.mark + layer.label);
  return [
    isKnown(shape.median_ms) && figure(`${number(shape.median_ms)} ms`, median),
    isKnown(shape.throughput_qps) && figure(number(shape.throughput_qps), "runs/s"),
    isKnown(shape.total_bytes) && figure(size(shape.total_bytes), "of weights, activations and I/O"),
    shape.caution && html("span", { class: "tl-caution" }, shape.caution),
    layer && html("span", { class: "tl-selected", title: layer.name }, `Selected: ${label}`),
  ];
}

export function mountPicker(view, root) {
  const profileSelect = html("select", {
    "aria-label": "Profile",
    onchange: () => view.set({ profile: Number(profileSelect.value) }),
  });
  const shapeSelect = html("select", {
    "aria-label": "Shape",
    onchange: () => view.set({ measurement: Number(shapeSelect.value) }),
  });
  const profileField = field("Profile", profileSelect);
  const shapeField = field("Shape", shapeSelect);
  const sliderBox = box("tl-sliders");
  const readout = html("p", { class: "tl-readout", role: "status" });
  const sliders = [];
  root.append(box("tl-controls", profileField, shapeField, sliderBox), readout);

  function drawSelects() {
    const profiles = view.measured.profiles.map(({ index, ranges }) => [index, `${index}: ${ranges}`]);
    setOptions(profileSelect, profiles, view.state.profile);
    profileSelect.title = view.profile.ranges ?? "";
    profileField.hidden = profiles.length < 2;

    const shapes = view.shapes.map((shape) => [shape.key, shapeText(shape)]);
    setOptions(shapeSelect, shapes, view.state.measurement);
    shapeField.hidden = !view.shape?.shape && shapes.length < 2;
  }

  /** The sliders stay in the document, so that a drag outlives the redraw that it causes. */
  function drawSliders() {
    const count = view.profile.dims.length;
    while (sliders.length > count) sliders.pop().element.remove();
    while (sliders.length < count) {
      const slider = createSlider(view, sliders.length);
      sliders.push(slider);
      sliderBox.append(slider.element);
    }
    for (const slider of sliders) slider.draw();
  }

  function draw() {
    drawSelects();
    drawSliders();
    readout.title = view.source;
    redraw(readout, readoutParts(view));
  }

  return { draw };
}
