// The pages outside the dashboard. They work without this.
(() => {
  if (!document.body.classList.contains("auth")) return;

  // Where this tab was when its session ended, as session.js noted it.
  const resume = new URLSearchParams(sessionStorage.getItem("coxian-resume") ?? "");
  document.querySelectorAll("a[data-resumes]").forEach((link) => (link.search = resume));
  document.querySelector("form[data-resumes]")?.addEventListener("formdata", ({ formData }) => {
    resume.forEach((value, name) => formData.set(name, value));
  });

  // A second click would drop the first one's answer, and the session in it.
  let sentAt = -Infinity;
  addEventListener("submit", (event) => {
    if (event.timeStamp - sentAt < 10000) event.preventDefault();
    else sentAt = event.timeStamp;
  });
  addEventListener("pageshow", () => (sentAt = -Infinity));
})();
