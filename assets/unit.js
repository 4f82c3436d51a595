// The unit list's cells, and opening a patient from a row.

window.dashAgGridComponentFunctions = Object.assign(window.dashAgGridComponentFunctions ?? {}, {
  PatientLink({ data, api, column }) {
    if (!data) return "…";
    // Ids that are cut short can look alike, so the column grows to hold them.
    const makeRoom = (cell) =>
      setTimeout(() => {
        const newWidth = Math.min((cell?.offsetWidth ?? 0) + 36, 400);
        if (newWidth > column.getActualWidth()) api.setColumnWidths([{ key: "id", newWidth }]);
      });
    const link = React.createElement(window.dash_core_components.Link, { href: data.href, className: "link" }, data.id);
    return React.createElement("span", { className: data.notes ? "unit-noted" : undefined, ref: makeRoom }, link);
  },
  RiskBar: ({ data }) =>
    data
      ? React.createElement("div", { className: "unit-risk", style: { "--share": `${100 * data.share}%` } }, data.risk)
      : null,
});

window.dash_clientside = window.dash_clientside || {};
window.dash_clientside.unit = {
  reload() {
    window.dash_ag_grid.getApiAsync("unit-grid").then((grid) => grid.onFilterChanged());
  },
};

for (const kind of ["click", "keydown"]) {
  document.addEventListener(kind, (event) => {
    const row = event.target.closest?.("#unit-grid .ag-row");
    if (!row || event.target.closest("a")) return;
    if (kind === "click" ? !getSelection().isCollapsed : event.key !== "Enter") return;
    document.querySelector(`#unit-grid [row-index="${row.getAttribute("row-index")}"] a`)?.click();
  });
}
