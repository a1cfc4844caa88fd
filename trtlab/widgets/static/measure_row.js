// "Measure this shape": a field for each dynamic dim. They follow the sliders, and take any size in the profile.

import { box, button, field, html } from "../../views/sections/js/parts/dom.js";

export function createMeasureRow(model) {
  const fields = html("span", { class: "lab-sizes" });
  const submit = button("Measure this shape", requestShape);
  const message = html("span", { role: "status" });
  const element = box("lab-measure", fields, submit, message);
  fields.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.repeat) submit.click();
  });
  let inputs = [];
  /** The lab's payload, from results.py. */
  let study = null;
  let profile = null;
  let drawnKey = null;

  const typedSizes = () => inputs.map((input) => input.valueAsNumber);

  function requestShape() {
    model.send({ entry: study.entry, profile, sizes: typedSizes() });
  }

  function showMistake(text) {
    message.textContent = text;
    message.className = "lab-mistake";
  }

  function isTypedShapeMeasured() {
    const typed = typedSizes().join();
    return study.sizes.some((sizes, key) => sizes.join() === typed && study.measured.shapes[key].profile === profile);
  }

  function check() {
    const wrong = inputs.find((input) => !input.validity.valid);
    submit.disabled = Boolean(wrong) || model.get("busy");
    if (wrong) {
      const name = study.axes[inputs.indexOf(wrong)];
      showMistake(`${name} is a whole number from ${wrong.min} to ${wrong.max} in profile ${profile}.`);
    } else if (study?.can_measure) {
      const needsHint = inputs.length > 0 && isTypedShapeMeasured();
      message.textContent = needsHint ? "Type any other size to add it, with no rebuild." : "";
      message.className = "lab-note";
    }
  }

  function drawFields(sizes, min, max) {
    inputs = [];
    fields.replaceChildren();
    for (const [axis, name] of study.axes.entries()) {
      const limits = { type: "number", required: true, min: min[axis], max: max[axis] };
      const input = html("input", {
        ...limits,
        value: sizes[axis],
        "aria-label": `${name} to measure`,
        oninput: check,
      });
      const label = field(name, input);
      label.hidden = min[axis] === max[axis];
      inputs.push(input);
      fields.append(label);
    }
  }

  function draw(nextStudy, state) {
    study = nextStudy;
    profile = state.profile;
    const [min, opt, max] = study.ranges[profile] ?? [];
    element.hidden = !study.can_measure || !min;
    const sizes = study.sizes[state.measurement] ?? opt;
    const key = `${study.entry} ${profile} ${sizes}`;
    // Shapes that arrive must not wipe what is being typed.
    if (!element.hidden && key !== drawnKey) {
      drawFields(sizes, min, max);
      drawnKey = key;
    }
    check();
  }

  return { element, draw, check, showMistake };
}
