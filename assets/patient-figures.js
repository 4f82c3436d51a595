// Draws the patient page's figures. Plotly is most of the cost of a reply, so those out of sight
// wait until the replies pause.
(() => {
  const PAUSE_MS = 40;
  const PATIENCE_MS = 1000;
  const BLANK = { data: [], layout: { xaxis: { visible: false }, yaxis: { visible: false } } };
  const AT_ONCE = { mode: "immediate", frame: { duration: 0, redraw: false }, transition: { duration: 0 } };
  const frames = new WeakMap(); // by holder: all that its figure shows but the points
  const all = (selector) => [...document.querySelectorAll(`#patient-page ${selector}`)];
  let waiting = new Map(); // figures by the element that holds their graph
  let timer;

  function inSight(holder) {
    const { top, bottom } = holder.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  }

  // In mid-drag, if only the points have changed, they move without the rest being redrawn. The
  // figure stays waiting, so it is drawn whole when the drag pauses.
  function flush(wanted = () => true, dragging = false) {
    for (const [holder, figure] of [...waiting].filter(([each]) => each.isConnected && wanted(each))) {
      const frame = JSON.stringify([figure.layout, figure.data.map(({ name }) => name)]);
      const plot = holder.querySelector(".js-plotly-plot");
      if (dragging && frames.get(holder) === frame && plot?.data?.length === figure.data.length) {
        const data = figure.data.map(({ x, y }) => ({ x, y }));
        window.Plotly.animate(plot, { data }, AT_ONCE).catch(() => {}); // it rejects if overtaken
      } else {
        waiting.delete(holder);
        frames.set(holder, frame);
        window.dash_clientside.set_props(holder.dataset.graph, { figure });
      }
    }
  }

  function draw(figures, moreComing) {
    const figureOf = (holder) => figures[holder.dataset.graph] ?? structuredClone(BLANK);
    waiting = new Map(all("[data-graph]").map((holder) => [holder, figureOf(holder)]));
    const first = [...waiting.keys()].filter(inSight);
    flush((holder) => first.includes(holder), moreComing);
    postpone();
    if (moreComing) return;
    // The pause counts from the paint of the first, unless another request has gone by then.
    const mine = timer;
    const painted = () => requestAnimationFrame(() => timer === mine && postpone(PAUSE_MS));
    const plot = first.at(-1)?.querySelector(".js-plotly-plot");
    plot?.once ? plot.once("plotly_afterplot", painted) : painted();
  }

  // A request on its way makes the waiting figures out of date, unless its reply is slow.
  function postpone(by = PATIENCE_MS) {
    clearTimeout(timer);
    timer = setTimeout(flush, by);
  }

  // A figure is drawn a moment after the banner changes. Until then its old picture must not show.
  function hideLagging() {
    const patient = all("h1")[0]?.dataset.patient;
    let lagging = false;
    for (const plot of all(".js-plotly-plot")) {
      const drawn = plot.layout?.meta?.patient;
      const other = drawn !== undefined && drawn !== patient;
      plot.style.visibility = other ? "hidden" : "";
      lagging ||= other;
    }
    if (lagging || document.querySelector("#patient-page[data-switching]")) {
      requestAnimationFrame(hideLagging);
    }
  }

  // A drawing keeps its size on screen unless it is told how to scale to the paper.
  addEventListener("beforeprint", () => {
    // Every caution is printed, and the figures give way to keep to one page.
    const notices = all("#patient-doubt, #patient-notices, #patient-model .notice");
    const lines = notices.reduce((sum, { textContent }) => sum + Math.ceil(textContent.length / 100), 0);
    all(".patient-forecast")[0]?.style.setProperty("--room", `${Math.max(60, 120 - 4 * lines)}mm`);
    let stacked = 0;
    for (const holder of all(".patient-forecast [data-graph]:has(.main-svg)")) {
      const layers = holder.querySelectorAll(".main-svg");
      const [width, height] = ["width", "height"].map((side) => Number(layers[0].getAttribute(side)));
      layers.forEach((svg) => svg.setAttribute("viewBox", `0 0 ${width} ${height}`));
      holder.style.setProperty("--aspect", width / height);
      holder.parentNode.style.setProperty("--stack-aspect", width / (stacked += height));
    }
  });
  addEventListener("afterprint", () => all(".main-svg").forEach((svg) => svg.removeAttribute("viewBox")));

  window.coxian = Object.assign(window.coxian ?? {}, { patientFigures: { draw, postpone, hideLagging } });
})();
