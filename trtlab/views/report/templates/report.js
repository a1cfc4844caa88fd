// Swaps the report's static parts for the sections. If anything fails, the static parts stay.

import { readPayload } from "../../sections/js/viewer/page_payload.js";
import { createViewer } from "../../sections/js/viewer/viewer.js";

const all = (selector) => document.querySelectorAll(selector);

/** The figure of all profiles and the messages may be folded on screen, but are open on paper. */
function openFoldsOnPaper() {
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = all("details:is(.overview, .tl-messages):not([open])");
    for (const fold of closed) fold.open = true;
  });
  addEventListener("afterprint", () => {
    for (const fold of closed) fold.open = false;
  });
}

/** Show only the picked profile's heat map. */
function showProfile({ profile }) {
  for (const element of all("[data-profile]")) element.hidden = Number(element.dataset.profile) !== profile;
}

function showLayers() {
  document.getElementById("layers").scrollIntoView();
}

function linkSlowestLayers(viewer) {
  for (const link of all("a[data-order]")) {
    const { measurement, order, piece } = link.dataset;
    const pick = { measurement: Number(measurement), layer: Number(order), piece };
    link.addEventListener("click", (event) => {
      event.preventDefault();
      viewer.set(pick);
      showLayers();
      viewer.reveal();
    });
  }
}

/** Links and the keyboard's focus must not scroll anything to beneath the sticky picker. */
function trackPickerHeight() {
  const picker = document.getElementById("picker");
  const publishHeight = () => document.documentElement.style.setProperty("--picker", `${picker.offsetHeight}px`);
  new ResizeObserver(publishHeight).observe(picker);
}

export async function start(sections) {
  const viewer = createViewer(await readPayload(), sections);
  for (const element of all("[data-mount]")) viewer.mount(element.dataset.mount, element);
  for (const element of all(".static")) element.remove();

  for (const overview of all("details.overview")) overview.open = false;
  openFoldsOnPaper();
  viewer.subscribe(showProfile);
  showProfile(viewer.state);
  linkSlowestLayers(viewer);
  addEventListener("tl-reveal", showLayers);
  trackPickerHeight();
  document.documentElement.classList.add("live");
}
