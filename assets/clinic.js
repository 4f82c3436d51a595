// What the patient page and the unit list share: starting, sending, and staying up to date.
(() => {
  const LOOK_EVERY_MS = 10000;
  const UNANSWERED = "coxian-unanswered";
  const { make } = window.coxian.forms;
  let setting = null; // of the page that was drawn last

  const root = () => document.querySelector(`[data-drawn="${setting?.drawn}"]`);

  // Dash may call a page's first callback before its elements are in the document.
  function start(given, then) {
    const reloaded = !setting;
    setting = given;
    if (reloaded) new Set(notes()).forEach(reportUnanswered);
    const attempt = () => {
      if (setting !== given) return;
      if (!root()) return setTimeout(attempt, 10);
      window.coxian.forms.build(root());
      setQuery({ cohort: given.cohort, was: null });
      then(root());
    };
    attempt();
  }

  function withQuery(values, address = location.href) {
    const url = new URL(address, location.href);
    for (const [key, value] of Object.entries(values)) {
      value ? url.searchParams.set(key, value) : url.searchParams.delete(key);
    }
    return url;
  }

  const setQuery = (values) => history.replaceState(history.state, "", withQuery(values));

  function go(address) {
    history.pushState({}, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
    scrollTo(0, 0);
  }

  // The page that is drawn in its place says what changed.
  function redraw() {
    if (!root()) return;
    root().dispatchEvent(new Event("redraw", { bubbles: true }));
    const fit = setting.published ? null : setting.fit;
    window.dash_clientside.shell.redirect(withQuery({ was: setting.edition, fit }));
  }

  const about = ({ cohort, fit, edition } = setting) => ({ cohort, fit, edition });

  // Gives the server's answer, or throws if none came.
  async function post(path, body, to = setting) {
    const response = await fetch(withQuery(about(to), `${to.routes}/${path}`), {
      method: "POST",
      keepalive: true,
      headers: { "Content-Type": "application/json", "X-CSRFToken": window.coxian.csrfToken() },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(60000),
    });
    const answer = await response.json();
    if (answer.superseded && to === setting) redraw();
    return answer;
  }

  function notice(tone, title, text) {
    const made = make("div", { className: `notice notice-${tone}`, role: tone === "error" ? "alert" : "status" });
    made.append(...(title ? [make("strong", { textContent: title })] : []), text);
    return made;
  }

  // Stays over every page until it is dismissed.
  function announce(title, text, dismissed = () => {}) {
    const holder = document.getElementById("clinic-alerts") ?? make("div", { id: "clinic-alerts" });
    const shown = document.body.appendChild(holder).appendChild(notice("error", title, text));
    const onclick = () => (shown.remove(), dismissed());
    shown.append(make("button", { className: "button button-secondary", textContent: "Dismiss", onclick }));
  }

  // A change is noted before it is sent, so that a lost answer is reported even after a reload.
  const notes = () => JSON.parse(sessionStorage.getItem(UNANSWERED))?.[setting.account] ?? [];
  const keep = (all) => sessionStorage.setItem(UNANSWERED, JSON.stringify({ [setting.account]: all }));
  const forget = (patient) => keep(notes().filter((each) => each !== patient));

  function reportUnanswered(patient) {
    const text = `The server did not answer, so the change to patient ${patient} may not have been saved. Check their record.`;
    announce("Not confirmed", text, () => forget(patient));
  }

  // Gives null if no answer came. What is implausible is sent again once the person confirms it.
  async function change(action, body) {
    const [to, { patient }] = [setting, body];
    keep([...notes(), patient]);
    try {
      let answer = await post(action, body, to);
      if (answer.doubts) {
        const sure = confirm([`Patient ${patient}`, ...answer.doubts, "Save it anyway?"].join("\n\n"));
        answer = sure ? await post(action, { ...body, confirmed: true }, to) : { error: answer.doubts.join(" ") };
      }
      forget(patient);
      return answer;
    } catch {
      reportUnanswered(patient);
      return null;
    }
  }

  async function look() {
    if (!root() || document.hidden) return;
    const asked = setting;
    const response = await fetch(withQuery(about(), `${asked.routes}/edition`)).catch(() => null);
    if (response?.ok && (await response.json()).edition !== asked.edition && asked === setting) redraw();
  }

  setInterval(look, LOOK_EVERY_MS);
  document.addEventListener("visibilitychange", look);
  document.addEventListener("submit", (event) => event.target.matches(".clinic-form") && event.preventDefault());

  window.dash_clientside = window.dash_clientside || {};
  window.dash_clientside.clinic = {
    changeCohort(cohort) {
      if (cohort) location.assign(`${location.pathname}?${new URLSearchParams({ cohort })}`);
    },
  };
  window.coxian.clinic = { start, root, about, withQuery, setQuery, go, redraw, post, change, notice, announce };
})();
