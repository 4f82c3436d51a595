// Sends a chosen or dropped file straight to the upload route, with progress.
// Dash's own upload would hold the whole file in memory, in the browser and on the server.
(() => {
  const sending = new Map();

  // The zone's Dash store gets {state, name, size, share, id, error}; a callback draws it.
  function report(zone, data) {
    if (zone.isConnected) window.dash_clientside.set_props(zone.dataset.store, { data });
  }

  function send(zone, file) {
    sending.get(zone.id)?.abort();
    const about = { name: file.name, size: file.size };
    const fail = (error) => report(zone, { ...about, state: "failed", error });
    if (file.size > Number(zone.dataset.limit)) return fail(`${file.name} ${zone.dataset.refusal}`);
    const request = new XMLHttpRequest();
    sending.set(zone.id, request);
    request.open("POST", zone.dataset.url);
    request.responseType = "json";
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.setRequestHeader("X-CSRFToken", window.coxian.csrfToken());
    request.setRequestHeader("X-File-Name", encodeURIComponent(file.name));
    request.upload.onprogress = ({ loaded, total }) => {
      if (!zone.isConnected) return request.abort();
      report(zone, { ...about, state: "sending", share: loaded / total });
    };
    request.onerror = () => fail(`${file.name} was cut off on the way. Choose it again.`);
    request.onload = () => {
      if (request.response?.id) report(zone, { ...about, state: "done", id: request.response.id });
      else fail(request.response?.error ?? `The server refused the file (${request.status}).`);
    };
    report(zone, { ...about, state: "sending", share: 0 });
    request.send(file);
  }

  function onZone(type, act) {
    document.addEventListener(type, (event) => {
      const zone = event.target.closest?.(".drop-zone");
      if (!zone) return;
      event.preventDefault();
      act(zone, event);
    });
  }

  onZone("click", (zone) => {
    const picker = Object.assign(document.createElement("input"), { type: "file" });
    picker.onchange = () => picker.files[0] && send(zone, picker.files[0]);
    picker.click();
  });
  onZone("dragover", (zone) => zone.setAttribute("data-over", ""));
  onZone("dragleave", (zone) => zone.removeAttribute("data-over"));
  onZone("drop", (zone, event) => {
    zone.removeAttribute("data-over");
    if (event.dataTransfer.files[0]) send(zone, event.dataTransfer.files[0]);
  });

  document.addEventListener("click", ({ target }) => {
    if (!target.matches?.(".upload-remove")) return;
    const zone = document.getElementById(target.id.replace(/remove$/, "zone"));
    sending.get(zone.id)?.abort();
    report(zone, null);
    zone.focus();
  });

  const size = (bytes) =>
    bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;

  window.dash_clientside = Object.assign(window.dash_clientside ?? {}, {
    uploads: {
      // The status line's text and class, and the bar's value and whether it is hidden.
      show(file) {
        const percent = Math.floor(100 * (file?.share ?? 0));
        const text = {
          sending: () => `Sending ${file.name}: ${percent}% of ${size(file.size)}`,
          done: () => `${file.name} (${size(file.size)}) has arrived.`,
          failed: () => file.error,
        }[file?.state]?.();
        const tone = { done: "notice notice-success", failed: "notice notice-error" }[file?.state];
        return [text ?? "", tone ?? "muted", String(percent), file?.state !== "sending"];
      },
      notReady: (results, patients) =>
        results?.state !== "done" || (Boolean(patients) && patients.state !== "done"),
    },
  });
})();
