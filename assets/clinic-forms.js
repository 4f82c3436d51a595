// The clinician's forms, as ui/patient/fields.py describes them. The fields are the only owner of
// what was typed: every request reads them afresh, and no copy is kept.
(() => {
  const make = (tag, props) => Object.assign(document.createElement(tag), props);
  const controls = (form) => [...(form?.querySelectorAll("[data-key]") ?? [])];
  let made = 0;

  function build(root) {
    for (const holder of root.querySelectorAll("[data-field]")) {
      const { label = "", key, group = "", props = {}, options } = JSON.parse(holder.dataset.field);
      const control = make(options ? "select" : "input", { id: `field-${++made}`, ...props });
      control.append(...(options ?? []).map(([value, text]) => new Option(text, value)));
      Object.assign(control.dataset, { key, group, first: control.value });
      holder.replaceChildren(make("label", { textContent: label, htmlFor: control.id }), control);
    }
  }

  function read(form) {
    const typed = {};
    for (const { dataset, value } of controls(form)) {
      (dataset.group ? (typed[dataset.group] ??= {}) : typed)[dataset.key] = value;
    }
    return typed;
  }

  // Every field that is not given goes back to its first value.
  function write(form, given = {}) {
    for (const control of controls(form)) {
      const { key, group, first } = control.dataset;
      const value = (group ? given[group] : given)?.[key];
      control.value = ["string", "number"].includes(typeof value) ? value : first;
      if (control.selectedIndex < 0) control.value = first;
    }
    for (const more of form?.querySelectorAll("details") ?? []) more.open ||= changed(more);
  }

  const changed = (form) => controls(form).some(({ dataset, value }) => value.trim() !== dataset.first);

  window.coxian = Object.assign(window.coxian ?? {}, { forms: { make, build, read, write, changed } });
})();
