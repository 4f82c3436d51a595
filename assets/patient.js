// The patient page's controls. They make one question, and pages/patient.py answers it whole.
(() => {
  const { forms, clinic, patientFigures: figures, patientSliders: sliders } = window.coxian;
  const set = (id, props) => window.dash_clientside.set_props(id, props);
  const find = (selector) => document.querySelector(`#patient-page ${selector}`);
  const trial = () => find("#patient-trial");
  const isBlank = (value) => !value?.trim();

  const REST_MS = 120;
  const WORDS_EVERY_MS = 150;
  const LIVE_WORDS = "#patient-mode, #patient-chances, #patient-multiplier, #patient-change, #patient-drivers";

  const drag = { moved: false, busy: false, wordsAt: 0, resting: null };
  let setting = null; // the cohort and model
  let question = null; // the patient and the sliders; the forms hold the rest
  let shown = {}; // what the latest reply said
  let nearby = []; // as the list stood on arriving, so that a save does not change who is next
  let sent = { serial: 0 };
  let saving = null; // the form as it was sent, until the answer comes
  let carried = null; // typing that is to outlive a redraw

  function wholeQuestion() {
    const { view } = forms.read(find("#patient-view"));
    const { marker } = forms.read(find("#patient-marker"));
    return { ...question, view, marker, trial: forms.read(trial()), options: forms.read(find("#patient-options")) };
  }

  // Typing asks faster than the server answers, so only the latest question waits its turn.
  // Another patient does not wait: Dash drops the reply to the request that it supersedes.
  function ask({ again = false } = {}) {
    const whole = wholeQuestion();
    const waiting = sent.serial !== shown.serial && sent.patient === question.patient;
    const asked = JSON.stringify({ ...whole, patient: null, typed: null });
    if (!again && (waiting || asked === sent.asked)) return;
    sent = { serial: sent.serial + 1, patient: question.patient, asked };
    const arriving = question.patient !== shown.patient;
    const list = new URLSearchParams(location.search).get("list");
    set("patient-request", { data: { ...clinic.about(), ...whole, arriving, list, serial: sent.serial } });
    figures.postpone();
  }

  // While a slider moves, only what is in sight is asked for, and words less often than curves.
  // The whole question follows once it rests.
  async function dragged(graphs = "[data-graph]") {
    sliders.draw(shown, question, setting.unit);
    clearTimeout(drag.resting);
    drag.resting = setTimeout(() => {
      drag.resting = null;
      if (trial()) ask({ again: true });
    }, REST_MS);
    drag.moved = true;
    if (drag.busy) return;
    drag.busy = true;
    for (const { serial } = sent; drag.moved && serial === sent.serial && trial(); ) {
      drag.moved = false;
      const words = performance.now() - drag.wordsAt > WORDS_EVERY_MS;
      if (words) drag.wordsAt = performance.now();
      const parts = document.querySelectorAll(`#patient-page ${graphs}${words ? `, ${LIVE_WORDS}` : ""}`);
      const wanted = [...parts].filter(figures.inSight).map((part) => part.dataset.graph ?? part.id);
      const reply = await clinic.post("sketch", { ...wholeQuestion(), wanted }).catch(() => ({}));
      // The next request leaves first, so that the server works while this is drawn.
      setTimeout(() => {
        if (serial !== sent.serial || !trial()) return;
        figures.sketch(reply.figures ?? {});
        for (const [id, children] of Object.entries(reply.texts ?? {})) set(id, { children });
      });
    }
    drag.busy = false;
  }

  const unsaved = () => forms.changed(trial()) && JSON.stringify(forms.read(trial())) !== saving;

  function mayLeave() {
    if (!unsaved()) return true;
    const sure = confirm(`What you typed for patient ${shown.patient} is not saved. Discard it?`);
    if (sure) forms.write(trial());
    return sure;
  }

  function open(patient, typed = false) {
    question = { patient, typed, at: null, deviations: {} };
    shown = { ...shown, patient: undefined };
    clinic.root().dataset.switching = "";
    forms.write(trial());
    forms.write(find("#patient-options"));
    tell();
    ask({ again: true });
    figures.hideLagging();
  }

  function step(by) {
    const place = nearby.indexOf(question.patient);
    if (place >= 0 && nearby[place + by] !== undefined && mayLeave()) open(nearby[place + by]);
  }

  function search(text, typed) {
    if (isBlank(text)) return;
    set("patient-search", { value: null, searchValue: "" });
    document.activeElement.blur();
    if (mayLeave()) open(text.trim(), typed);
  }

  const tell = (...notice) => find("#patient-outcome").replaceChildren(...(notice.length ? [clinic.notice(...notice)] : []));
  const settled = () => shown.patient === question.patient;

  function retype(given) {
    forms.write(trial(), given);
    edited();
  }

  function edited() {
    question.at = null;
    tell();
    ask();
  }

  // Acts only on the patient whose banner is on screen. A refusal is shown wherever the person is.
  async function change(action, body, then) {
    if (saving || !settled()) return;
    const { patient } = shown;
    saving = JSON.stringify(forms.read(trial()));
    const answer = await clinic.change(action, { ...body, patient });
    const here = trial() && question.patient === patient && !answer?.superseded;
    const untouched = JSON.stringify(forms.read(trial())) === saving;
    saving = null;
    if (answer?.error && here) {
      ask({ again: true }); // a colleague's change may be the reason
      tell("error", "Nothing was changed", answer.error);
    } else if (answer?.error) clinic.announce(`Not saved for patient ${patient}`, answer.error);
    else if (answer && here) then(answer, untouched);
  }

  function refresh({ message }) {
    question.at = null;
    ask({ again: true });
    tell("success", "", message);
  }

  // For the two dialogs about a patient entered by hand.
  async function saveDialog(form, action, patient) {
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    const typed = forms.read(form);
    const answer = await clinic.change(action, { ...typed, patient: patient ?? typed.id });
    form.ariaBusy = null;
    const dialog = form.closest("dialog");
    if (answer?.patient && form.isConnected) {
      dialog.close();
      forms.write(form);
      if (mayLeave()) open(answer.patient);
    } else if (answer?.error && !(form.isConnected && dialog.open && !answer.superseded)) {
      clinic.announce(`Patient ${typed.id} was not saved`, answer.error);
    } else if (answer?.error) {
      form.querySelector("output").replaceChildren(clinic.notice("error", "", answer.error));
    } else if (!answer) {
      dialog.close();
    }
  }

  function showDialog(id, given) {
    const form = find(id);
    forms.write(form, given);
    form.querySelector("output").replaceChildren();
    form.closest("dialog").showModal();
  }

  function moveTo(time, then = update) {
    if (time === undefined || !settled()) return;
    question.at = time === shown.today && isBlank(forms.read(trial()).time) ? null : time;
    then();
  }

  function update() {
    if (!drag.resting) ask();
    sliders.draw(shown, question, setting.unit);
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
    discard: () => retype({}),
    correct({ entry }) {
      if (!settled() || !mayLeave()) return;
      retype({ ...shown.entries[entry], replaces: entry });
      trial().querySelector("input").focus();
    },
    withdraw({ entry }) {
      if (!confirm("Withdraw this result? It will no longer count.")) return;
      change("withdraw", { entry }, (answer) => {
        if (forms.read(trial()).replaces === entry) forms.write(trial());
        refresh(answer);
      });
    },
    add: () => showDialog("#patient-new", {}),
    edit: () => settled() && showDialog("#patient-edit", { ...shown.entered, id: shown.patient }),
    remove() {
      if (!confirm(`Remove patient ${shown.patient} and withdraw their results?`)) return;
      change("remove", {}, ({ message }) => {
        open(null);
        tell("success", "", message);
      });
    },
    close: () => find("dialog[open]").close(),
    list: () => mayLeave() && clinic.go(clinic.withQuery({ patient: null }, setting.list + location.search)),
    print: () => window.print(),
  };

  const submissions = {
    "patient-trial"(form) {
      // A second press finds the form empty, and must not replace "Saved" with a refusal.
      if (!forms.changed(form)) return form.querySelector("input").focus();
      change("save", forms.read(form), (answer, untouched) => {
        if (untouched) forms.write(form);
        refresh(answer);
      });
    },
    "patient-new": (form) => saveDialog(form, "add"),
    "patient-edit": (form) => saveDialog(form, "correct", shown.patient),
  };

  function arrive(reply) {
    nearby = reply.nearby ?? [];
    clinic.setQuery({ patient: reply.patient });
    find("[data-action=previous]").ariaDisabled = nearby[0] === reply.patient;
    find("[data-action=next]").ariaDisabled = nearby.at(-1) === reply.patient;
    Object.assign(find("[data-action=list]"), { hidden: !reply.place, textContent: reply.place ?? "" });
  }

  window.dash_clientside.patient = {
    start(given) {
      clinic.start((setting = given), () => {
        question = { patient: given.patient, typed: false, at: null, deviations: {} };
        shown = {};
        if (carried?.patient === given.patient && carried.unit === given.unit) {
          forms.write(trial(), carried.trial);
          if (carried.dialog) showDialog(...carried.dialog);
        }
        carried = null;
        // Focus must never land under the banner, which stays in sight.
        const banner = find(".patient-top");
        new ResizeObserver(() => {
          const clear = banner.isConnected ? `${banner.offsetHeight + 36}px` : "";
          banner.style.setProperty("--clear", clear);
          document.documentElement.style.scrollPaddingTop = clear;
        }).observe(banner);
        ask({ again: true });
      });
      return window.dash_clientside.no_update;
    },

    shown(reply) {
      if (reply.serial !== sent.serial || !find("#patient-banner")) return;
      if (reply.superseded) return clinic.redraw();
      const arrived = reply.patient !== undefined && reply.patient !== shown.patient;
      shown = reply;
      if (arrived) {
        Object.assign(question, { patient: (sent.patient = reply.patient), typed: false });
        arrive(reply);
      }
      delete clinic.root().dataset.switching;
      update();
      figures.draw(reply.figures ?? {}, sent.serial !== reply.serial);
    },

    found: (patient) => search(patient, false),

    changeCohort(cohort) {
      if (trial() && cohort === setting.cohort) return;
      if (mayLeave()) window.dash_clientside.clinic.changeCohort(cohort);
      else set("patient-cohort", { value: setting.cohort });
    },
  };

  document.addEventListener("click", (event) => {
    const button = event.target.closest("#patient-page [data-action]");
    if (button) actions[button.dataset.action](button.dataset);
  });

  // Before Dash's own links hear of the click.
  addEventListener(
    "click",
    (event) => {
      const leaving = event.target.closest?.("a[href]:not([href^='#'])") && !event.ctrlKey && !event.metaKey;
      if (!leaving || mayLeave()) return;
      event.preventDefault();
      event.stopPropagation();
    },
    { capture: true },
  );

  document.addEventListener("submit", ({ target }) => submissions[target.id]?.(target));

  document.addEventListener("redraw", () => {
    const asking = find("dialog[open] form");
    const dialog = asking && [`#${asking.getAttribute("id")}`, forms.read(asking)];
    carried = trial() && { patient: shown.patient, unit: setting.unit, trial: forms.read(trial()), dialog };
  });

  // A page that has lost the server is hidden, and must be free to reload itself.
  addEventListener("beforeunload", (event) => {
    if (unsaved() && !document.body.matches(".connection-lost")) event.preventDefault();
  });

  // The browser's Back cannot be stopped, so its loss is reported.
  addEventListener("popstate", ({ isTrusted }) => {
    const stays = new URLSearchParams(location.search).get("patient") === shown.patient;
    if (!isTrusted || stays || !unsaved()) return;
    clinic.announce(`Not saved for patient ${shown.patient}`, "You left their page before saving what you typed.");
  });

  document.addEventListener("input", ({ target }) => {
    if (target.closest("#patient-view, #patient-marker, #patient-options")) return ask();
    if (target.closest("#patient-trial")) {
      // Emptying the result ends a correction: what is typed next is a new one.
      const typed = forms.read(trial());
      const emptied = [typed.time, ...Object.values(typed.values)].every(isBlank);
      return emptied && typed.replaces ? retype({}) : edited();
    }
    const slider = target.closest("#patient-page [data-slider]")?.dataset.slider;
    if (slider === undefined || !settled()) return;
    if (slider === "time") return moveTo(sliders.snapped(target, stops()), dragged);
    question.deviations[slider] = target.valueAsNumber;
    dragged("[data-graph]:not(.patient-markers *)"); // a what-if leaves the results alone
  });

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (!find("h1") || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (target.id === "patient-search") {
      // With nothing highlighted, the server decides whom the text means.
      if (key === "Enter" && !target.getAttribute("aria-activedescendant")) search(target.value, true);
    } else if (by && target.closest("[data-slider=time]")) {
      event.preventDefault();
      (by < 0 ? actions.earlier : actions.later)();
    } else if (by && !target.closest("input, select, dialog, .table-scroll")) {
      step(by);
    }
  });

  addEventListener("afterprint", () => document.querySelector(".footer")?.removeAttribute("data-about"));
  addEventListener("beforeprint", () => {
    const patient = find("h1") && shown.patient;
    // A second sheet must say whose it is.
    document.querySelector(".footer")?.setAttribute("data-about", patient ? `Patient ${patient}. ` : "");
    if (patient) clinic.post("print", { patient }).catch(() => {});
  });
})();
