// The unit list. Its filters and order are one form, which the address and every link carry.
(() => {
  const { forms, clinic } = window.coxian;
  const { make } = forms;
  const FIRST_ROWS = 300;
  const TYPING_MS = 150;
  const find = (selector) => document.querySelector(`#unit-page ${selector}`);
  const filters = () => find("#unit-filters");
  const left = new Map(); // by cohort, how its list was left; in memory only, since it holds ids
  let serial = 0;
  let state = null; // of this list: {list, rows, scroll, opened}
  let loaded = null; // the latest reply
  let then = null; // what to do once the rows are drawn
  let timer;

  function ask(rows, afterwards = null) {
    if (!filters()) return;
    const listing = forms.read(filters());
    const chosen = Object.entries(listing).filter(([, value]) => value);
    Object.assign(state, { list: `${new URLSearchParams(chosen)}`, rows });
    then = afterwards;
    clinic.setQuery({ list: state.list });
    find("#unit-export").href = clinic.withQuery({ list: state.list }, find("#unit-export").href);
    for (const button of clinic.root().querySelectorAll("[data-sort]")) {
      button.dataset.order = button.dataset.sort === listing.sort ? listing.order : "";
      button.parentNode.ariaSort = button.parentNode.querySelector("[data-order$=ing]")?.dataset.order ?? null;
    }
    const data = { ...clinic.about(), list: state.list, rows, serial: ++serial };
    window.dash_clientside.set_props("unit-request", { data });
  }

  function trace(points) {
    const svg = (tag, attributes) => {
      const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
      Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
      return made;
    };
    const picture = svg("svg", { viewBox: "-4 -4 108 38", "aria-hidden": true });
    const [cx, cy] = points.slice(-2);
    if (points.length) picture.append(svg("polyline", { points }), svg("circle", { cx, cy, r: 3 }));
    return picture;
  }

  function cell(className, main, below) {
    const made = make("td", { className });
    made.append(main, ...(below ? [make("small", { textContent: below })] : []));
    return made;
  }

  function row({ id, notes, risk, share, points, cells }, address) {
    const href = clinic.withQuery({ patient: id, list: state.list }, address);
    const bar = make("div", { className: share === null ? "muted" : "unit-risk", textContent: risk });
    bar.style.setProperty("--share", `${100 * share}%`);
    const made = make("tr");
    made.append(
      cell(notes ? "unit-noted" : "", make("a", { href, className: "link", textContent: id }), notes),
      cell("", bar),
      ...cells.map((each) => (each ? cell("numeric", ...each) : cell("unit-trace", trace(points)))),
    );
    return made;
  }

  const links = () => [...clinic.root().querySelectorAll("tbody a")];

  function comeBack() {
    links().find((link) => link.textContent === state.opened)?.focus({ preventScroll: true });
    scrollTo(0, state.scroll);
  }

  const actions = {
    more() {
      const drawn = links().length;
      ask(2 * state.rows, () => links()[drawn]?.focus());
    },
    print: () => (loaded?.more ? ask(Number.MAX_SAFE_INTEGER, () => window.print()) : window.print()),
    sort({ sort, order }) {
      const first = sort === "id" ? "ascending" : "descending";
      const next = { ascending: "descending", descending: "ascending" }[order] ?? first;
      forms.write(filters(), { ...forms.read(filters()), sort, order: next });
      ask(FIRST_ROWS);
    },
  };

  window.dash_clientside.unit = {
    start(given) {
      clinic.start(given, () => {
        const list = new URLSearchParams(location.search).get("list");
        const before = left.get(given.cohort);
        state = before && [null, before.list].includes(list) ? before : { list, rows: FIRST_ROWS, scroll: 0 };
        left.set(given.cohort, state);
        loaded = null;
        forms.write(filters(), Object.fromEntries(new URLSearchParams(state.list ?? "")));
        ask(state.rows, state === before ? comeBack : null);
      });
      return window.dash_clientside.no_update;
    },

    shown(reply) {
      if (reply.serial !== serial || !filters()) return;
      if (reply.superseded) return clinic.redraw();
      loaded = reply;
      find("tbody").replaceChildren(...reply.rows.map((each) => row(each, reply.address)));
      find("[data-action=more]").hidden = !reply.more;
      if (then) setTimeout(then);
      then = null;
    },
  };

  document.addEventListener("input", ({ target }) => {
    if (!target.closest("#unit-filters")) return;
    clearTimeout(timer);
    timer = setTimeout(() => ask(FIRST_ROWS), target.matches("select") ? 0 : TYPING_MS);
  });

  document.addEventListener("click", (event) => {
    const button = event.target.closest("#unit-page [data-action]");
    if (button) return actions[button.dataset.action](button.dataset);
    const link = event.target.closest("#unit-grid tbody tr")?.querySelector("a");
    const selecting = event.target !== link && !getSelection().isCollapsed;
    if (!link || selecting || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    Object.assign(state, { scroll: scrollY, opened: link.textContent });
    clinic.go(link.href);
  });

  document.addEventListener("keydown", (event) => {
    const here = event.target.closest?.("#unit-grid tbody tr");
    const next = { ArrowDown: here?.nextElementSibling, ArrowUp: here?.previousElementSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.querySelector("a").focus();
  });

  document.addEventListener("redraw", () => filters() && (state.scroll = scrollY));

  addEventListener("beforeprint", () => {
    if (filters() && loaded) clinic.post("print-list", { list: state.list, rows: loaded.rows.length }).catch(() => {});
  });
})();
