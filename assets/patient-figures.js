// Draws the patient page's figures. Plotly is most of the cost of a reply, so those out of sight
// wait until the replies pause.
(() => {
  const PAUSE_MS = 40;
  const PATIENCE_MS = 1000;
  const PAPER_TEXT = 11; // px, which is 8.25 pt
  const BLANK = { data: [], layout: { xaxis: { visible: false }, yaxis: { visible: false } } };
  const AT_ONCE = { mode: "immediate", frame: { duration: 0, redraw: false }, transition: { duration: 0 } };
  const frames = new WeakMap(); // by holder: all that its figure shows but the points
  const all = (selector) => [...document.querySelectorAll(`#patient-page ${selector}`)];
  let waiting = new Map(); // figures by the element that holds their graph
  let latest = {}; // figures by their graph's id
  let timer;

  function inSight(holder) {
    const { top, bottom } = holder.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  }

  const frameOf = ({ layout, data }) => JSON.stringify([layout, data.map(({ name }) => name)]);

  function redraw(holder, figure) {
    waiting.delete(holder);
    frames.set(holder, frameOf(figure));
    window.dash_clientside.set_props(holder.dataset.graph, { figure });
  }

  function flush(wanted = () => true) {
    for (const [holder, figure] of [...waiting]) if (holder.isConnected && wanted(holder)) redraw(holder, figure);
  }

  // In mid-drag, if only the points have changed, those that did move without the rest being redrawn.
  function sketch(figures) {
    for (const holder of all("[data-graph]").filter(({ dataset }) => dataset.graph in figures)) {
      const [figure, plot] = [figures[holder.dataset.graph], holder.querySelector(".js-plotly-plot")];
      if (frames.get(holder) !== frameOf(figure) || plot?.data?.length !== figure.data.length) {
        redraw(holder, figure);
        continue;
      }
      const pointsOf = ({ x, y }) => JSON.stringify([x, y]);
      const traces = [...figure.data.keys()].filter((k) => pointsOf(figure.data[k]) !== pointsOf(plot.data[k]));
      const data = traces.map((k) => ({ x: figure.data[k].x, y: figure.data[k].y }));
      if (traces.length) window.Plotly.animate(plot, { data, traces }, AT_ONCE).catch(() => {}); // it rejects if overtaken
    }
  }

  function draw(figures, moreComing) {
    latest = figures;
    const figureOf = (holder) => figures[holder.dataset.graph] ?? structuredClone(BLANK);
    waiting = new Map(all("[data-graph]").map((holder) => [holder, figureOf(holder)]));
    const first = [...waiting.keys()].filter(inSight);
    flush((holder) => first.includes(holder));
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

  // A screen's drawing, shrunk, would have tiny text. Each is drawn again at its size on paper.
  function onPaper({ data, layout }, [width, height]) {
    const font = { size: PAPER_TEXT };
    const axis = (given) => ({ ...given, title: { ...given.title, font, standoff: 4 }, tickfont: font });
    const [legend, titled] = [height > 180, layout.xaxis.title?.text];
    // A marker's figure is narrow, so it gives no room to the years beyond its last point.
    const [start] = layout.xaxis.range ?? [];
    const last = data.flatMap(({ x }) => x ?? []).reduce((a, b) => Math.max(a, b), start);
    const range = !legend && last > start && { range: [start, last + 0.03 * (last - start)] };
    const text = layout.yaxis.title?.text?.replace(" (", legend ? " (" : "<br>("); // nor has it the height for a unit
    const left = text?.includes("<br>") ? 62 : 52;
    return {
      data: data.map((trace) => (trace.marker?.size < 9 ? { ...trace, marker: { ...trace.marker, size: 4 } } : trace)),
      config: { staticPlot: true },
      layout: {
        ...layout,
        ...{ width, height, autosize: false, showlegend: legend, font: { ...layout.font, ...font } },
        title: { ...layout.title, font, pad: { t: 3 } },
        legend: { ...layout.legend, xref: "container", tracegroupgap: 0 },
        annotations: legend ? layout.annotations : [],
        xaxis: axis({ ...layout.xaxis, ...range }),
        // Without a format of its own, a log axis has smaller labels between the powers of ten.
        yaxis: axis({ ...(layout.yaxis.type === "log" && { tickformat: ",.3~r" }), ...layout.yaxis, title: { text } }),
        margin: titled ? { l: left, r: 8, t: legend ? 34 : 17, b: legend ? (width > 400 ? 56 : 72) : 36 } : layout.margin,
      },
    };
  }

  const clearPaper = () => all(".paper").forEach((sheet) => (window.Plotly.purge(sheet), sheet.remove()));

  addEventListener("beforeprint", () => {
    clearPaper();
    for (const holder of all("[data-paper]")) {
      const { data, layout } = latest[holder.dataset.graph] ?? holder.querySelector(".js-plotly-plot") ?? {};
      if (!data?.length) continue;
      const sheet = holder.appendChild(Object.assign(document.createElement("div"), { className: "paper" }));
      window.Plotly.newPlot(sheet, onPaper(structuredClone({ data, layout }), holder.dataset.paper.split(" ").map(Number)));
    }
  });
  addEventListener("afterprint", clearPaper);

  window.coxian = Object.assign(window.coxian ?? {}, { patientFigures: { draw, sketch, inSight, postpone, hideLagging } });
})();
