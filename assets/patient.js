// The patient page's controls. They change one question, and pages/patient.py answers it whole.
(() => {
  const set = (id, props) => window.dash_clientside.set_props(id, props);
  const find = (selector) => document.querySelector(`#patient-page ${selector}`);
  const isBlank = (value) => value === null || value === undefined || value === "";
  const noTrial = () => ({ time: "", values: {}, details: {}, replaces: null });

  let setting = null; // the cohort and model
  let question = null;
  let shown = {}; // what the latest reply said
  let sent = { serial: 0 };
  let saving = false;

  // A drag asks faster than the server answers, so only the latest position waits its turn.
  // Another patient does not wait: Dash drops the reply to the request that it supersedes.
  function ask({ again = false } = {}) {
    const waiting = sent.serial !== shown.serial && sent.patient === question.patient;
    if (again || (!waiting && JSON.stringify(question) !== sent.asked)) {
      set("patient-request", { data: request() });
      window.coxian.patientFigures.postpone();
    }
  }

  function request() {
    sent = { serial: sent.serial + 1, patient: question.patient, asked: JSON.stringify(question) };
    return { ...JSON.parse(sent.asked), serial: sent.serial };
  }

  function open(patient) {
    if (question.patient === patient) return;
    Object.assign(question, { patient, at: null, deviations: {} });
    document.getElementById("patient-page").dataset.switching = "";
    fillTrial(noTrial());
    tell(null);
    ask();
    window.coxian.patientFigures.hideLagging();
  }

  function fill(form, names, kind, values, before = {}) {
    names.forEach((name, index) => {
      if (isBlank(values[name]) && isBlank(before[name])) return;
      set({ type: `${form}-${kind}`, index }, { value: `${values[name] ?? ""}` });
    });
  }

  function fillTrial(trial) {
    const before = question.trial;
    question.trial = trial;
    if (`${trial.time}` !== `${before.time}`) set("patient-trial-time", { value: `${trial.time}` });
    fill("patient-trial", setting.markers, "value", trial.values, before.values);
    fill("patient-trial", setting.details, "detail", trial.details, before.details);
  }

  function tell(notice) {
    if (notice || find("#patient-outcome > *")) set("patient-outcome", { children: notice });
  }

  // Acts only on the patient whose banner is on screen.
  function command(action, more) {
    const { cohort, fit } = setting;
    set("patient-command", { data: { action, cohort, fit, patient: shown.patient, ...more, at: Date.now() } });
  }

  function change(action, more) {
    if (saving || shown.patient !== question.patient) return;
    saving = true;
    command(action, more);
  }

  function step(by) {
    const place = shown.nearby?.indexOf(question.patient) ?? -1;
    if (place >= 0 && shown.nearby[place + by] !== undefined) open(shown.nearby[place + by]);
  }

  function moveTo(time) {
    if (time === undefined || shown.patient !== question.patient) return;
    question.at = time === shown.today && isBlank(question.trial.time) ? null : time;
    update();
  }

  function update() {
    window.coxian.patientSliders.draw(shown, question, setting.unit);
    ask();
  }

  const now = () => question.at ?? shown.at;
  const stops = () => [...(shown.visits ?? []), shown.today];
  const actions = {
    previous: () => step(-1),
    next: () => step(1),
    earlier: () => moveTo(stops().findLast((time) => time < now())),
    later: () => moveTo(stops().find((time) => time > now())),
    today() {
      question.at = null;
      ask();
    },
    reset() {
      question.deviations = {};
      update();
    },
    save: () => change("save", { trial: question.trial }),
    discard() {
      fillTrial(noTrial());
      tell(null);
      ask();
    },
    correct({ entry }) {
      question.at = null;
      fillTrial({ ...shown.entries[entry], replaces: entry });
      tell(null);
      ask();
      find("#patient-try input").focus();
    },
    withdraw({ entry }) {
      if (confirm("Withdraw this result? It will no longer count.")) change("withdraw", { entry });
    },
    add: () => set("patient-add-dialog", { opened: true }),
    print: () => window.print(),
  };

  const byName = (inputs) => Object.fromEntries(inputs.map(({ id, value }) => [id.name, value]));
  const named = (names, values) =>
    Object.fromEntries(names.map((name, k) => [name, values[k]]).filter(([, v]) => !isBlank(v)));

  window.dash_clientside = window.dash_clientside || {};
  window.dash_clientside.patient = {
    start(given) {
      const { cohort, fit, patient } = (setting = given);
      const options = byName(window.dash_clientside.callback_context.states_list[0]);
      const controls = { at: null, view: "today", deviations: {}, trial: noTrial(), options };
      question = { cohort, fit, patient, ...controls };
      shown = {};
      saving = false;
      return request();
    },

    shown(reply) {
      if (reply.serial !== sent.serial || !find("#patient-banner")) return;
      const arrived = reply.patient !== undefined && reply.patient !== shown.patient;
      shown = reply;
      if (question.patient === null && arrived) {
        question.patient = sent.patient = reply.patient;
        sent.asked = JSON.stringify({ ...JSON.parse(sent.asked), patient: reply.patient });
      }
      delete document.getElementById("patient-page").dataset.switching;
      if (arrived) {
        const address = new URL(location.href);
        address.searchParams.set("cohort", setting.cohort);
        address.searchParams.set("patient", reply.patient);
        history.replaceState(history.state, "", address);
        find("[data-action=previous]").ariaDisabled = reply.nearby[0] === reply.patient;
        find("[data-action=next]").ariaDisabled = reply.nearby.at(-1) === reply.patient;
      }
      update();
      // In a drag the next request has just been made. It leaves first, to overlap the drawing.
      const draw = () => window.coxian.patientFigures.draw(reply.figures ?? {}, sent.serial !== reply.serial);
      if (sent.serial === reply.serial) draw();
      else setTimeout(() => shown === reply && draw(), 8);
    },

    edited(view, time, values, details) {
      if (!question) return;
      const before = JSON.stringify(question.trial);
      question.view = view;
      question.options = byName(window.dash_clientside.callback_context.inputs_list.at(-1));
      Object.assign(question.trial, {
        time: time ?? "",
        values: named(setting.markers, values),
        details: named(setting.details, details),
      });
      if (JSON.stringify(question.trial) !== before) {
        question.at = null;
        tell(null);
      }
      ask();
    },

    done({ patient, notice, changed }) {
      saving = false;
      if (patient !== question.patient) return;
      if (changed) {
        question.at = null;
        fillTrial(noTrial());
        ask({ again: true });
      }
      tell(notice);
    },

    added({ patient }) {
      set("patient-add-dialog", { opened: false });
      set("patient-add-id", { value: "" });
      set("patient-new-time", { value: "" });
      const all = (names) => Object.fromEntries(names.map((name) => [name, true]));
      fill("patient-new", setting.markers, "value", {}, all(setting.markers));
      fill("patient-new", setting.covariates, "detail", {}, all(setting.covariates));
      question.patient = null;
      open(patient);
    },

    found(patient) {
      if (isBlank(patient)) return;
      open(patient);
      set("patient-search", { value: null, searchValue: "" });
      document.activeElement.blur();
    },

    changeCohort(cohort) {
      if (cohort) location.assign(`${location.pathname}?${new URLSearchParams({ cohort })}`);
    },
  };

  document.addEventListener("click", (event) => {
    const button = event.target.closest("#patient-page [data-action]");
    if (button) actions[button.dataset.action](button.dataset);
  });

  document.addEventListener("input", ({ target }) => {
    const slider = target.closest("#patient-page [data-slider]")?.dataset.slider;
    if (slider === undefined || shown.patient !== question.patient) return;
    if (slider === "time") return moveTo(window.coxian.patientSliders.snapped(target, stops()));
    question.deviations[slider] = target.valueAsNumber;
    update();
  });

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (!find("h1") || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (target.id === "patient-search") {
      // Enter with nothing highlighted opens the id as typed.
      const typed = target.value.trim();
      if (key !== "Enter" || !typed || target.getAttribute("aria-activedescendant")) return;
      const list = document.getElementById(target.getAttribute("aria-controls"));
      const matches = [...(list?.querySelectorAll("[role=option]") ?? [])].map((o) => o.textContent);
      const same = matches.filter((id) => id.toLowerCase() === typed.toLowerCase());
      window.dash_clientside.patient.found(same.length === 1 ? same[0] : typed);
    } else if (by && target.closest("[data-slider=time]")) {
      event.preventDefault();
      (by < 0 ? actions.earlier : actions.later)();
    } else if (by && !target.closest("input, textarea, [role=slider], [role=dialog], .table-scroll")) {
      step(by);
    }
  });

  addEventListener("beforeprint", () => find("h1") && shown.patient && command("print"));
})();
