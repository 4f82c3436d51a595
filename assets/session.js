// Keeps the page honest about its session and its connection.
//
// Only a person's own actions prolong a session; a page that polls does not. When the session
// ends, the page is emptied. When an update fails to arrive, the page is hidden, because Dash
// would leave the previous patient's figures up.
(() => {
  const LOOK_EVERY_MS = 10000;
  const RETRY_EVERY_MS = 2000;
  const WARN_AT_MS = 60000;
  const root = new URL("..", document.currentScript.src).pathname;
  const plainFetch = window.fetch.bind(window);

  let account = null;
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

  function end() {
    if (ended) return;
    ended = true;
    document.title = "Coxian";
    document.body.replaceChildren();
    location.replace(`${root}sign-in?why=ended`);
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
        account ??= session.account;
        if (session.account !== account) return end(); // someone else signed in, in another tab
        if (stale) return location.reload();
        const left = 1000 * session.seconds_left;
        endsAt = Date.now() + left;
        if (report) nextReportAt = Date.now() + Math.min(LOOK_EVERY_MS, left / 4);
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
  setInterval(tick, 500);

  window.coxian = Object.assign(window.coxian ?? {}, { csrfToken });
})();
