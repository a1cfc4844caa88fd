// Swaps the report's static figures for live ones. If anything fails, the static ones stay.

async function readPayload() {
  const packed = atob(document.getElementById("payload").textContent);
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

readPayload().then((payload) => {
  const all = (selector) => document.querySelectorAll(selector);
  const viewer = createViewer(payload);
  all("[data-mount]").forEach((element) => viewer.mount(element.dataset.mount, element));
  all(".static").forEach((element) => element.remove());
  const openOverview = (open) => all("details.overview").forEach((element) => (element.open = open));
  openOverview(false);
  addEventListener("beforeprint", () => openOverview(true));

  const showProfile = ({ profile }) =>
    all("[data-profile]").forEach((element) => (element.hidden = Number(element.dataset.profile) !== profile));
  viewer.subscribe(showProfile);
  showProfile(viewer.state);

  for (const link of all("a[data-order]")) {
    const { measurement, order } = link.dataset;
    link.addEventListener("click", () => viewer.set({ measurement: Number(measurement), layer: Number(order) }));
  }
  addEventListener("tl-reveal", () => document.querySelector("#layers").scrollIntoView());
  // Links and the keyboard's focus must not scroll anything to beneath the sticky picker.
  const picker = document.getElementById("picker"), root = document.documentElement;
  new ResizeObserver(() => root.style.setProperty("--picker", `${picker.offsetHeight}px`)).observe(picker);
  root.classList.add("live");
});
