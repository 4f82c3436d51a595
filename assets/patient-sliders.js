// The patient page's sliders. They are the browser's own, so that a drag never waits for Dash.
(() => {
  const SNAP = 0.006; // of the time slider's length
  const placed = new WeakMap(); // a drag should repaint only its own slider
  const rounded = (value, signDisplay) =>
    value.toLocaleString("en-GB", { maximumSignificantDigits: 3, signDisplay }).replace("-", "−");

  function sliderIn(holder) {
    if (!holder.firstChild) {
      const make = (tag, props) => holder.appendChild(Object.assign(document.createElement(tag), props));
      make("span", { textContent: holder.dataset.label, className: "patient-slider-name" });
      make("span", { className: "patient-slider-value" });
      make("input", { type: "range", step: "any", ariaLabel: holder.dataset.label });
    }
    return holder.lastChild;
  }

  function place(holder, min, max, value, text, marks) {
    const input = sliderIn(holder);
    const state = JSON.stringify([min, max, value, marks]);
    if (placed.get(input) === state && document.activeElement !== input) return;
    placed.set(input, state);
    Object.assign(input, { min, max, ariaValueText: text });
    input.value = value;
    input.previousSibling.textContent = text;
    const ticks = marks.map((mark) => {
      const share = max > min ? (mark - min) / (max - min) : 0;
      return `linear-gradient(var(--tick) 0 0) ${100 * share}% 0 / 2px 100% no-repeat`;
    });
    holder.style.setProperty("--ticks", ticks.join());
  }

  function draw(shown, question, unit) {
    if (shown.patient === undefined) return;
    for (const holder of document.querySelectorAll("#patient-page [data-slider]")) {
      const { slider } = holder.dataset;
      if (slider === "time") {
        const at = question.at ?? shown.at;
        const first = Math.min(shown.visits[0] ?? shown.today, shown.today);
        place(holder, first, shown.latest, at, `${rounded(at)} ${unit}`, shown.visits);
      } else {
        // Only those of the markers in view, and any that is still changing the forecast.
        holder.hidden = !shown.markers.includes(holder.dataset.marker) && !(slider in question.deviations);
        if (holder.hidden) continue;
        const own = shown.predicted[slider] ?? 0;
        const value = question.deviations[slider] ?? own;
        const reach = Math.max(Number(holder.dataset.reach), Math.abs(own));
        const [change, logged] = [value * holder.dataset.scale, Number(holder.dataset.logged)];
        const amount = rounded(logged ? 100 * Math.expm1(change) : change, "exceptZero");
        const text = `${amount}${logged ? "%" : ""} ${holder.dataset.unit.trim()}`;
        place(holder, -reach, reach, value, text, [own]);
      }
    }
    const mark = (action, off) => {
      const button = document.querySelector(`#patient-page [data-action=${action}]`);
      if (button) button.ariaDisabled = off;
    };
    mark("today", question.at === null);
    mark("reset", Object.keys(question.deviations).length === 0);
  }

  // The nearest visit, if the thumb is almost on it.
  function snapped(input, stops) {
    const away = (stop) => Math.abs(stop - input.valueAsNumber);
    const nearest = stops.reduce((best, stop) => (away(stop) < away(best) ? stop : best));
    return away(nearest) <= SNAP * (input.max - input.min) ? nearest : input.valueAsNumber;
  }

  window.coxian = Object.assign(window.coxian ?? {}, { patientSliders: { draw, snapped } });
})();
