// The profile picker, and a slider per dynamic dim that stops only at measured sizes.

const NOTHING_MEASURED = "Nothing was measured in this profile. trtlab.explore measures latency and memory at each shape.";

const measuredSizes = (view, place) =>
  [...new Set(view.profile.shapes.map((key) => view.measured.shapes[key].sizes[place]))]
    .filter(isKnown)
    .sort((a, b) => a - b);

// A sweep need not be a grid: of the shapes with this size, the one that moves the other sliders least.
function nearestShape(view, place, wanted) {
  const stops = view.profile.dims.map((_, at) => measuredSizes(view, at));
  const sizesOf = (key) => view.measured.shapes[key].sizes;
  const distance = (key) =>
    stops.reduce((sum, sizes, at) => sum + Math.abs(sizes.indexOf(sizesOf(key)[at]) - sizes.indexOf(view.shape.sizes[at])), 0);
  return view.profile.shapes.filter((key) => sizesOf(key)[place] === wanted).sort((a, b) => distance(a) - distance(b))[0];
}

function createSlider(view, place) {
  const move = () => view.set({ measurement: nearestShape(view, place, measuredSizes(view, place)[input.value]) });
  const name = html("span"), value = html("b");
  const input = html("input", { type: "range", min: 0, step: 1, oninput: move });
  const element = html("label", { class: "tl-field tl-slider" }, name, input, value);

  function draw() {
    const sizes = measuredSizes(view, place), now = view.shape?.sizes[place];
    element.hidden = sizes.length < 2;
    name.textContent = view.profile.dims[place].label;
    value.textContent = whole(now);
    input.max = sizes.length - 1;
    input.value = sizes.indexOf(now);
    fill(input, { "aria-label": name.textContent, "aria-valuetext": whole(now) }, []);
  }

  return { element, draw };
}

function mountPicker(view, root) {
  const profile = html("select", { "aria-label": "Profile", onchange: () => view.set({ profile: Number(profile.value) }) });
  const shape = html("select", { "aria-label": "Shape", onchange: () => view.set({ measurement: Number(shape.value) }) });
  const fields = [field("Profile", profile), field("Shape", shape)];
  const sliderBox = box("tl-sliders"), readout = html("p", { class: "tl-readout", role: "status" });
  const sliders = [];
  root.append(box("tl-controls", fields, sliderBox), readout);

  function draw() {
    const { profiles, shapes, is_cpu } = view.measured, at = view.shape, { dims } = view.profile;
    const named = (item) => (item.point && item.point !== item.label ? `${item.label} (${item.point})` : item.label);
    setOptions(profile, profiles.map((item) => [item.index, `${item.index}: ${item.ranges}`]), view.state.profile);
    setOptions(shape, view.profile.shapes.map((key) => [key, named(shapes[key])]), view.state.measurement);
    fields[0].hidden = profiles.length < 2;
    fields[1].hidden = !at?.shape && view.profile.shapes.length < 2;
    // The sliders stay in the document, so that a drag outlives the redraw that it causes.
    while (sliders.length > dims.length) sliders.pop().element.remove();
    while (sliders.length < dims.length) {
      sliders.push(createSlider(view, sliders.length));
      sliderBox.append(sliders.at(-1).element);
    }
    sliders.forEach((slider) => slider.draw());
    const figure = (value, text, what) => isKnown(value) && html("span", {}, html("b", {}, text), ` ${what}`);
    const layer = view.rows[view.state.layer];
    readout.title = view.source;
    profile.title = view.profile.ranges ?? "";
    redraw(readout, !at ? NOTHING_MEASURED : [
      figure(at.median_ms, `${number(at.median_ms)} ms`, is_cpu ? "median on the CPU, not TensorRT" : "median GPU compute"),
      figure(at.throughput_qps, number(at.throughput_qps), "runs/s"),
      figure(at.total_bytes, size(at.total_bytes), "of weights, activations and I/O"),
      at.caution && html("span", { class: "tl-caution" }, at.caution),
      layer && html("span", { class: "tl-selected", title: layer.name }, `Selected: ${layer.mark}${layer.label}`),
    ]);
  }

  return { draw };
}
