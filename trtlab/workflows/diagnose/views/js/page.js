// Swaps the page's static parts for the interactive ones. If anything fails, the static parts stay.

import { readPayload } from "../../../../views/sections/js/viewer/page_payload.js";
import { createDiagnosisViewer } from "./viewer.js";

const all = (selector) => document.querySelectorAll(selector);

export async function start() {
  const viewer = createDiagnosisViewer(await readPayload());
  for (const element of all("[data-mount]")) viewer.mount(element.dataset.mount, element);
  for (const element of all(".static")) element.remove();
  for (const link of all("a[data-tensor]")) {
    link.addEventListener("click", () => viewer.pick(Number(link.dataset.tensor)));
  }
  document.documentElement.classList.add("live");
}
