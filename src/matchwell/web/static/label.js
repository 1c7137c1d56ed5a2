// The server renders and escapes all that is shown. This script sends keys and swaps the parts in.

const KEYS = { y: "yes", n: "no", u: "unsure", z: "undo", backspace: "undo" };
const POLL_MS = 400;
const STOPPED =
  "The server has stopped. The answers counted here are saved. " +
  "Run matchwell label again, and open the address that it prints.";

const buttons = [...document.querySelectorAll("button[data-action]")];
const question = document.getElementById("question");
const notice = document.getElementById("notice");
let shown = {};
let acting = false;
let latest = 0;
let poll;

function tell(text) {
  notice.textContent = text ?? "";
  notice.hidden = !text;
}

function show(state) {
  for (const part of ["question", "progress"]) {
    if (state[part] !== shown[part]) document.getElementById(part).innerHTML = state[part];
  }
  if (state.ticket !== shown.ticket) window.scrollTo(0, 0);
  // The pair's box never shrinks, so that the buttons stay under the pointer.
  question.style.minHeight = `min(${question.offsetHeight}px, 100vh - 165px)`;
  for (const button of buttons) {
    button.disabled = !(button.dataset.action === "undo" ? state.canUndo : state.canAnswer);
  }
  shown = state;
}

async function request(path, method) {
  clearTimeout(poll);
  const number = ++latest;
  const state = await fetch(path, { method }).then((reply) => reply.json()).catch(() => null);
  // A slow poll must not bring back a pair that has since been answered.
  if (number !== latest) return;
  if (!state) return tell(STOPPED);
  show(state);
  if (state.notice || method === "POST") tell(state.notice);
  if (state.learning) poll = setTimeout(refresh, POLL_MS);
}

function refresh() {
  return request("state", "GET");
}

async function act(action) {
  // A key pressed before the next pair is on screen would answer a pair that nobody has seen.
  if (acting) return;
  acting = true;
  await request(`act/${action}?${new URLSearchParams({ ticket: shown.ticket })}`, "POST");
  acting = false;
}

for (const button of buttons) {
  button.addEventListener("click", (event) => {
    // Left in focus, the button would answer again when Space is pressed to scroll.
    if (event.detail) button.blur();
    act(button.dataset.action);
  });
}

document.addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (!action || event.repeat || (modified && action !== "undo")) return;
  event.preventDefault();
  buttons.find((button) => button.dataset.action === action).click();
});

refresh();
