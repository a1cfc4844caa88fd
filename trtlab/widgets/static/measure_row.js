// "Measure this shape": a field for each dynamic dim. They follow the sliders, and take any size in the profile.

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createMeasureRow(model) {
  const fields = make("span", { className: "lab-sizes" });
  const submit = make("button", { className: "tl-button", textContent: "Measure this shape" });
  const note = make("span", { role: "status" });
  const element = make("form", { className: "lab-measure", noValidate: true }, fields, submit, note);
  let inputs = [], about = null, profile = null, drawn = null;

  function tell(text, isMistake) {
    note.textContent = text;
    note.className = isMistake ? "lab-mistake" : "lab-note";
  }

  function check() {
    const wrong = inputs.find((input) => !input.validity.valid);
    const typed = `${inputs.map((input) => input.valueAsNumber)}`;
    const isMeasured = about?.sizes.some((sizes, at) => `${sizes}` === typed && about.measured.shapes[at].profile === profile);
    submit.disabled = Boolean(wrong) || model.get("busy");
    if (wrong) tell(`${about.axes[inputs.indexOf(wrong)]} is a whole number from ${wrong.min} to ${wrong.max} in profile ${profile}.`, true);
    else if (about?.can_measure) tell(isMeasured && inputs.length ? "Type any other size to add it, with no rebuild." : "", false);
  }

  function draw(next, state) {
    [about, profile] = [next, state.profile];
    const [min, opt, max] = about.ranges[profile] ?? [];
    element.hidden = !about.can_measure || !min;
    const sizes = about.sizes[state.measurement] ?? opt, key = `${about.entry} ${profile} ${sizes}`;
    // Shapes that arrive must not wipe what is being typed.
    if (!element.hidden && key !== drawn) {
      inputs = about.axes.map((name, at) =>
        make("input", { type: "number", required: true, min: min[at], max: max[at], value: sizes[at], ariaLabel: `${name} to measure`, oninput: check }));
      const labelled = (input, at) => make("label", { className: "tl-field", hidden: min[at] === max[at] }, make("span", {}, about.axes[at]), input);
      fields.replaceChildren(...inputs.map(labelled));
      drawn = key;
    }
    check();
  }

  element.onsubmit = (event) => {
    event.preventDefault();
    model.send({ entry: about.entry, profile, sizes: inputs.map((input) => input.valueAsNumber) });
  };
  return { element, draw, check, tell };
}
