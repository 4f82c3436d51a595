// Keeps the page honest about its session and its connection.
//
// Only a person's own actions prolong a session; a page that polls does not. When the session
// ends, or what the page shows is erased or withdrawn, the page is emptied. When an update fails
// to arrive, the page is hidden, because Dash would leave the previous patient's figures up.
(() => {
  const LOOK_EVERY_MS = 4000;
  const REPORT_EVERY_MS = 10000;
  const RETRY_EVERY_MS = 2000;
  const WARN_AT_MS = 60000;
  const SHOWS_PATIENTS = /^(patient|unit|fits\/|import\/)/;
  const root = new URL("..", document.currentScript.src).pathname;
  const plainFetch = window.fetch.bind(window);

  let known = null; // the account, its roles and each cohort's count of erasures
  let updates = 0; // under way
  let endsAt = Infinity;
  let nextLookAt = 0;
  let nextReportAt = 0;
  let active = true; // opening a page counts
  let looking = false;
  let stale = false;
  let ended = false;

  function csrfToken() {
    return document.cookie.match(/(?:^|; )coxian_csrf=([^;]*)/)?.[1] ?? "";
  }

  function banner(text) {
    let element = document.getElementById("session-banner");
    if (!text) return element?.remove();
    if (!element) {
      element = document.body.appendChild(document.createElement("div"));
      element.id = "session-banner";
      element.className = "notice notice-caution";
      element.setAttribute("role", "alert");
    }
    if (element.textContent !== text) element.textContent = text;
  }

  function leave(go) {
    if (ended) return;
    ended = true;
    document.title = "Coxian";
    document.body.replaceChildren();
    go();
  }

  function end() {
    leave(() => {
      // For sign-in.js. The address of the sign-in page must not name the patient.
      const resume = { resume_for: known?.account ?? "", resume_at: path() + location.search };
      sessionStorage.setItem("coxian-resume", new URLSearchParams(resume));
      location.replace(`${root}sign-in?why=ended`);
    });
  }

  const withdraw = () => leave(() => location.replace(`${root}session/emptied`));
  const path = () => location.pathname.slice(root.length);
  const asked = (name) => new URLSearchParams(location.search).get(name);

  // Empties the page if it may show what is no longer this person's to see.
  function review(session, aboutPatient) {
    known ??= session;
    if (session.account !== known.account) return end(); // someone else signed in, in another tab
    const showsPatients = SHOWS_PATIENTS.test(path());
    if (updates && !showsPatients) return; // this page may be making the change itself
    const named = asked("cohort") ?? path().match(/^cohorts\/(\w+)/)?.[1];
    const shown = Object.keys(known.erasures).filter((id) => (named ? id === named : showsPatients));
    const lostRole = known.roles.some((role) => !session.roles.includes(role));
    if (lostRole || session.patient_gone || shown.some((id) => !(id in session.erasures))) {
      return withdraw();
    }
    const trailChanged = Object.entries(known.trail).some(([id, n]) => session.trail[id] !== n);
    if (trailChanged && path() === "admin/audit") return leave(() => location.reload());
    if (showsPatients && shown.some((id) => session.erasures[id] !== known.erasures[id])) {
      if (!named || !asked("patient")) return leave(() => location.reload());
      if (!aboutPatient) return reviewNow(); // another's erasure must not lose what is being typed
    }
    known = session;
  }

  // It blocks the page until the answer is in, which nothing else does before a print.
  function reviewNow() {
    const request = new XMLHttpRequest();
    request.open("GET", `${root}session`, false);
    request.setRequestHeader("X-Shown", location.search.slice(1));
    try {
      request.send();
    } catch {
      return lose();
    }
    if (request.status === 401) return end();
    if (request.status !== 200) return lose();
    review(JSON.parse(request.responseText), true);
  }

  function lose() {
    stale = true;
    nextLookAt = Date.now() + RETRY_EVERY_MS;
    document.body.classList.add("connection-lost");
    banner("The server did not answer, so this page may be out of date. Reconnecting…");
  }

  async function look(report) {
    looking = true;
    nextLookAt = Date.now() + (stale ? RETRY_EVERY_MS : LOOK_EVERY_MS);
    try {
      const response = await plainFetch(`${root}session`, {
        method: report ? "POST" : "GET",
        headers: { "X-CSRFToken": csrfToken() },
        signal: AbortSignal.timeout(5000),
      });
      if (response.status === 401) return end();
      if (response.ok) {
        const session = await response.json();
        review(session, false);
        if (ended) return;
        if (stale) return location.reload();
        const left = 1000 * session.seconds_left;
        endsAt = Date.now() + left;
        if (report) nextReportAt = Date.now() + Math.min(REPORT_EVERY_MS, left / 4);
      }
    } catch {
      // Out of reach: the last known ending still holds.
    } finally {
      looking = false;
    }
    if (Date.now() >= endsAt) end();
  }

  function tick() {
    if (ended || looking) return;
    const now = Date.now();
    if (active && now >= nextReportAt) {
      active = false;
      nextReportAt = now + RETRY_EVERY_MS;
      look(true);
    } else if (now >= nextLookAt || now >= endsAt) {
      look(false); // another tab may have prolonged it
    }
    if (stale) return;
    const soon = endsAt - now < WARN_AT_MS;
    banner(soon ? "Your session is about to end. Click anywhere to stay signed in." : "");
  }

  window.fetch = async (resource, options) => {
    const update = String(resource).includes("_dash-update-component");
    updates += update;
    try {
      const response = await plainFetch(resource, options);
      if (response.status === 401) {
        end();
        return new Promise(() => {}); // the page is leaving, and Dash throws on a 401
      }
      if (update && !response.ok) lose();
      return response;
    } catch (error) {
      if (update && error.name !== "AbortError") lose();
      throw error;
    } finally {
      updates -= update;
    }
  };

  for (const action of ["pointerdown", "keydown", "wheel"]) {
    addEventListener(action, () => (active = true), { capture: true, passive: true });
  }
  // Signing in again in another tab changes the token, and signing out here must still work.
  addEventListener("formdata", (event) => event.formData.set("csrf_token", csrfToken()));
  document.addEventListener("visibilitychange", () => (nextLookAt = 0));
  // The Back button must not bring a page out of the browser's memory after a sign-out.
  addEventListener("pagehide", (event) => event.persisted && document.body.replaceChildren());
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  addEventListener("beforeprint", reviewNow);
  sessionStorage.removeItem("coxian-resume");
  setInterval(tick, 500);
  tick(); // before the page is drawn, so that any later change is noticed

  window.coxian = Object.assign(window.coxian ?? {}, { csrfToken });
})();
