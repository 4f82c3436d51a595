// Behaviour of the frame and the shared components.

window.dash_clientside = window.dash_clientside || {};
window.dash_clientside.shell = {
  markCurrentSection(pathname, links) {
    const holds = (path) => `${pathname}/`.startsWith(`${path}/`);
    return links.map((link) => (link.paths.split(" ").some(holds) ? "page" : "false"));
  },

  // dcc.Location would add to the history, and Back would bounce forward again.
  redirect(address) {
    history.replaceState({}, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
    return window.dash_clientside.no_update;
  },
};

// A sheet outlives its forecast, so it says when it was printed.
addEventListener("beforeprint", () => {
  const now = new Date().toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  document.querySelector(".footer")?.setAttribute("data-printed", ` Printed ${now}.`);
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-save-figure]");
  const card = button?.closest(".card");
  const plot = card?.querySelector(".js-plotly-plot");
  if (!plot) return;
  const title = card.querySelector("h2")?.textContent ?? "figure";
  const format = button.dataset.saveFigure;
  window.Plotly.downloadImage(plot, {
    format,
    filename: title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-"),
    width: 900,
    height: Math.max(540, plot.clientHeight),
    scale: format === "png" ? 2 : 1,
  });
});
