// What every page does: it follows the server, filters as one types, and sends actions.

import { Follower, Refusal, explain } from "./follow.js";
import "./log.js";
import { morph } from "./morph.js";
import { writeTimes } from "./times.js";

const main = document.querySelector("main");
const page = new Follower(() => location.href, show, (message) => tell("lost", message));

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  writeTimes(fresh);
  document.title = fresh.title;
  morph(main, fresh.querySelector("main"));
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
}

function tell(id, message) {
  const alert = document.getElementById(id);
  if (alert.textContent !== message) alert.textContent = message;
  alert.hidden = !message;
}

function filter(form) {
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", chosen.length ? `?${new URLSearchParams(chosen)}` : location.pathname);
  page.start();
}

function isConfirmed({ dataset, textContent, className }) {
  const dialog = document.querySelector("dialog");
  dialog.querySelector("p").textContent = dataset.confirm;
  Object.assign(dialog.querySelector("[value=yes]"), { textContent, className: `primary ${className}` });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resume) => (dialog.onclose = () => resume(dialog.returnValue === "yes")));
}

async function act(button) {
  const { post, confirm } = button.dataset;
  if (button.ariaDisabled || (confirm && !(await isConfirmed(button)))) return;
  tell("refused", "");
  button.ariaDisabled = "true";
  try {
    const answer = await fetch(post, { method: "POST" });
    if (!answer.ok) throw new Refusal(await answer.text());
    if (answer.headers.has("Location")) location.assign(answer.headers.get("Location"));
  } catch (error) {
    tell("refused", explain(error));
  } finally {
    button.ariaDisabled = null;
  }
}

main.addEventListener("input", ({ target }) => target.form && filter(target.form));
main.addEventListener("submit", (event) => event.preventDefault());
main.addEventListener("click", ({ target }) => target.dataset.post && act(target));
document.addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

writeTimes(main);
setInterval(() => writeTimes(main), 1000);
page.start(performance.getEntriesByType("navigation")[0].serverTiming?.[0]?.description);

// A quick user may have set a filter before this script had loaded.
const asked = new URLSearchParams(location.search);
const early = [...main.querySelectorAll("form [name]")].find((x) => x.value !== (asked.get(x.name) ?? ""));
if (early) filter(early.form);
