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

// On a small screen, the refusal of what was just clicked may be drawn out of sight.
addEventListener("animationstart", ({ animationName, target }) => {
  const hiddenBy = target.getBoundingClientRect().bottom - innerHeight;
  const near = animationName === "arrives" && hiddenBy > 0 && hiddenBy < innerHeight / 2;
  if (near && navigator.userActivation?.isActive) target.scrollIntoView({ block: "nearest" });
});

// A sheet outlives its forecast, so it says when it was printed.
addEventListener("beforeprint", () => {
  const now = new Date().toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  document.querySelector(".footer")?.setAttribute("data-printed", ` Printed ${now}.`);
});

// A saved figure leaves the page's "Simulated data" badge behind, so it carries the words itself.
function figureToSave(plot) {
  const badge = document.querySelector(".tone-simulated");
  if (!badge) return plot;
  const corner = { x: 1, y: 1, xref: "paper", yref: "paper", xanchor: "right", yanchor: "bottom" };
  const mark = { ...corner, text: badge.textContent, showarrow: false };
  const annotations = [...(plot.layout.annotations ?? []), mark];
  return { data: plot.data, layout: { ...plot.layout, annotations } };
}

// Our own buttons, and the camera in Plotly's bar, which would save the figure unmarked.
document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest('[data-save-figure], .modebar-btn[data-title^="Download"]');
    const card = button?.closest(".card");
    const plot = button?.closest(".js-plotly-plot") ?? card?.querySelector(".js-plotly-plot");
    if (!plot) return;
    event.stopPropagation();
    const title = card?.querySelector("h2")?.textContent ?? "figure";
    const format = button.dataset.saveFigure ?? "svg";
    window.Plotly.downloadImage(figureToSave(plot), {
      format,
      filename: title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-"),
      width: 900,
      height: Math.max(540, plot.clientHeight),
      scale: format === "png" ? 2 : 1,
    });
  },
  { capture: true },
);
