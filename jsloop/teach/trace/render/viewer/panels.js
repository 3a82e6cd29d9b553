// The sentence, the phases, the source, the call stack, the promises and the console.

const CONSOLE_LINES = 200;
const PROMISE_ROWS = 30;

function showSentence(step) {
  const { sentence, race, kind } = step;
  const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));
  byId("why").dataset.tone = kind === "raise" ? "error" : toneOf(step);
  byId("sentence").replaceChildren(...withCode(sentence));
  byId("race").replaceChildren(...withCode(race));
  byId("race").hidden = !race;
}

function buildPhases() {
  const used = new Set(recording.steps.flatMap((step) => [step.phase, step.queue]));
  const inNode = recording.mode === "node";
  const always = inNode ? ["timers", "poll", "check", "close", "ticks"] : ["task", "frame", "idle"];
  const group = (className, title, names) =>
    element("ol", { className, title }, ...names.map((name) => element("li", { dataset: { tone: name } }, name)));
  const present = (...names) => names.filter((name) => always.includes(name) || used.has(name));
  const turn = inNode ? present("timers", "asyncio", "poll", "check", "close") : present("asyncio");
  byId("phases").append(
    group("", "Runs once, first", ["script"]),
    group("cycle", "One turn of the loop", [...turn, ...present("task", "frame", "idle")]),
    group("", "Run after every callback", [...present("ticks"), "microtasks"]),
  );
}

function showPhase(step) {
  for (const item of byId("phases").querySelectorAll("li")) {
    const name = item.dataset.tone;
    item.classList.toggle("around", name === step.phase);
    item.ariaCurrent = name === (isCheckpoint(step.queue) ? step.queue : step.phase);
  }
}

let shownFile = -1;
let markedLines = [];

function showSource(step) {
  const source = byId("source");
  const file = step.place && step.place.file >= 0 ? step.place.file : Math.max(shownFile, 0);
  if (file !== shownFile) {
    shownFile = file;
    const { name, lines } = recording.files[file] ?? { name: "", lines: [] };
    byId("file").textContent = name;
    source.dataset.empty = "This code's source is not available";
    source.innerHTML = lines.map((html, i) => `<li value="${i + 1}">${html}</li>`).join(""); // escaped by highlight.py
  }
  for (const line of markedLines) line.className = "";
  const lineOf = (place) => (place?.file === file ? source.children[place.line - 1] : undefined);
  const current = lineOf(step.place);
  markedLines = [...step.stack.map(lineOf), current].filter(Boolean);
  for (const line of markedLines) line.className = "caller";
  source.dataset.tone = byId("why").dataset.tone;
  if (!current) return;
  // With none of the user's code running, the line is the one that the step is about.
  current.className = step.stack.length ? "current" : "origin";
  const top = current.offsetTop - source.scrollTop;
  if (top < 0 || top + 2 * current.offsetHeight > source.clientHeight) {
    source.scrollTop = current.offsetTop - source.clientHeight / 2;
  }
}

function showStack(step) {
  const tone = toneOf(step) || "error";
  const frames = step.stack.map(({ name, line }) => chip(name, `line ${line}`, { tone }));
  if (step.callback && !frames.length) frames.push(chip(step.callback, "", { tone }));
  if (step.callback) frames[0].dataset.job = step.job;
  byId("stack").replaceChildren(...frames);
  byId("stack").scrollTop = -byId("stack").scrollHeight;
}

function showPromises(index) {
  const made = recording.promises.filter((promise) => promise.made <= index);
  const rows = made.slice(-PROMISE_ROWS).map(({ label, state, value, place, made, settled }) => {
    const isPending = settled > index;
    const tone = isPending ? "" : state === "fulfilled" ? "check" : "error";
    const row = chip(label, isPending ? "pending" : value === "None" ? state : `${state}: ${value}`, { tone });
    row.title = `${label}${place ? `, line ${place.line}` : ""}: ${row.lastChild.textContent}`;
    row.classList.toggle("new", made === index || settled === index);
    return row;
  });
  const panel = byId("promises");
  panel.replaceChildren(...earlier(made.length - rows.length), ...rows);
  const newest = rows.findLast((row) => row.classList.contains("new")) ?? rows.at(-1);
  if (newest) panel.scrollTop = newest.offsetTop + 1.2 * newest.offsetHeight - panel.clientHeight;
}

function showConsole(index, tone) {
  const count = recording.printed.findLastIndex((line) => line.step <= index) + 1;
  const lines = recording.printed.slice(Math.max(0, count - CONSOLE_LINES), count).map(({ text, stream, step }) =>
    element("li", { className: step === index ? `${stream} new` : stream, dataset: { step, tone } }, text));
  const panel = byId("console");
  panel.replaceChildren(...earlier(count - lines.length), ...lines);
  panel.scrollTop = panel.scrollHeight;
}

function earlier(count) {
  return count ? [element("li", { className: "more" }, `${count.toLocaleString("en")} earlier`)] : [];
}
