// The page: which program is open, keeping its edits, and what the buttons do.
// The address names the program. Each address has its own edits, so a link overwrites none.
"use strict";

const FIRST_PROGRAM = {
  python: `from jsloop import Promise, set_timeout

set_timeout(lambda: print("timer"), 0)
Promise.resolve().then(lambda: print("promise"))
print("script")
`,
  javascript: `setTimeout(() => console.log("timer"), 0);
Promise.resolve().then(() => console.log("promise"));
console.log("script");
`,
  virtualTime: true,
  mode: "browser",
};
const SECONDS = { stuck: 5, inAll: 20 };
const MOST_STEPS = 20_000;
const HEAD_START = 400; // milliseconds
const { lessons, pyodide, stepsIfEndless } = JSON.parse($("#playground-data").textContent);
const examples = [{ name: "", files: {}, clicks: [], program: FIRST_PROGRAM }, ...lessons];
const python = new Python(pyodide);
const editors = Object.fromEntries(
  Object.entries(NAMES).map(([language, name]) => [
    language,
    createEditor($(`#${language}`), { language, label: `${name} code`, onChange: onEdit }),
  ]),
);
let opened; // the address, its example, and its program before any edits
let stopJavaScript = () => {};
let task = null; // what Python is doing
let turn = 0; // results are shown only in the turn that asked for them

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const named = examples.find(({ name }) => name === (fields.get("lesson") ?? ""));
  const example = named ?? examples[0];
  if (!fields.has("python")) {
    return { example, original: example.program, notice: named ? "" : "This site has no such lesson, so here is another program." };
  }
  const original = {
    python: fields.get("python"),
    javascript: fields.get("javascript") ?? "",
    virtualTime: fields.get("time") !== "real",
    mode: fields.get("mode") === "browser" ? "browser" : "node",
  };
  const isWhole = fields.get("mode") === original.mode; // it stands last
  const notice = isWhole
    ? "This code came in a link. It does not run until you press Run."
    : "This link was cut short, so some of its code may be missing. Ask for it again.";
  return { example, original, notice, isLink: true };
}

function currentProgram() {
  const { python, javascript } = editors;
  return { python: python.text(), javascript: javascript.text(), virtualTime: $("#virtual-time").checked, mode: $("#mode").value };
}

function setProgram(program, how) {
  $("#mode").value = program.mode;
  $("#virtual-time").checked = program.virtualTime;
  for (const [language, editor] of Object.entries(editors)) editor[how](program[language]);
}

function isEdited() {
  return Object.entries(currentProgram()).some(([name, value]) => value !== opened.original[name]);
}

function say(notice) {
  $("#notice").replaceChildren(...sentence(notice));
}

function openAddress() {
  begin(() => showProgress(""));
  opened = { key: `playground ${new URLSearchParams(location.hash.slice(1))}`, ...readAddress() };
  const { example, original, notice, isLink } = opened;
  const edits = recall(opened.key);
  setProgram({ ...original, ...edits }, "open");
  say(edits ? "This example has your own edits. Reset brings back the original." : notice);
  $("#reset").disabled = !edits;
  $("#from-link").hidden = !isLink;
  $("#example").selectedIndex = isLink ? examples.length : examples.indexOf(example);
  $("#lesson").hidden = !example.link;
  $("#lesson").href = example.link ?? "../index.html";
  $("#clicks").textContent = example.clicks.length ? `Run also clicks ${example.clicks.map((id) => `#${id}`).join(", then ")}.` : "";
  $("#sharing").hidden = true;
  clearResults();
}

function onEdit() {
  const edits = isEdited() ? currentProgram() : null;
  if (!remember(opened.key, edits)) say("This browser will not keep your edits. Use Copy link to save them.");
  $("#reset").disabled = !edits;
  $("#sharing").hidden = true;
  $("#outdated").hidden = $("#output").hidden && $("#orders").hidden;
}

async function copyLink() {
  const { python, javascript, virtualTime, mode } = currentProgram();
  const fields = { lesson: opened.example.name, python, javascript, time: virtualTime ? "virtual" : "real", mode };
  const link = Object.assign(new URL(location), { hash: new URLSearchParams(fields) }).href;
  $("#link").value = link;
  $("#sharing").hidden = false;
  $("#link").select();
  const reach = location.protocol === "file:" ? " It works only where the site is in this same folder; put the site on a web host to share it." : "";
  try {
    await navigator.clipboard.writeText(link);
    say(`The link is copied.${reach}`);
  } catch {
    say(`Copy the link from the box below.${reach}`);
  }
}

function clearResults() {
  for (const id of ["#output", "#orders", "#outdated"]) $(id).hidden = true;
  for (const side of Object.keys(editors)) showNotes(side, null);
  showViewer(null);
}

// The results come under the buttons, so those must not be at the very bottom of the window.
function revealResults() {
  $("main").classList.add("has-run");
  $("#commands").scrollIntoView({ block: "nearest" });
}

function requestFor(program) {
  const { files, isEndless, clicks, program: original } = opened.example;
  return {
    files: { ...files, "main.py": program.python, "main.js": program.javascript },
    mode: program.mode,
    virtualTime: program.virtualTime,
    clicks,
    mostSteps: isEndless && program.python === original.python ? stepsIfEndless : MOST_STEPS,
    mostLines: MOST_LINES,
    seconds: SECONDS,
  };
}

function showProgress(words) {
  $("#progress").textContent = words;
  $("#stop").disabled = !words;
}

// Python's answer; if it has none, the reason why as its `problem`.
async function askPython(request) {
  try {
    if (!python.isLoaded) showProgress("Loading Python. The first time, this takes some seconds…");
    await python.load();
    showProgress(request.action === "explore" ? "Trying different timings…" : "Running…");
    return await python.ask(request);
  } catch (error) {
    return { problem: { text: error.message } };
  }
}

// Python does one thing at a time. To stop it would mean loading it again, so the latest work waits.
async function begin(work) {
  const mine = ++turn;
  stopJavaScript();
  await task;
  if (turn === mine) task = work(() => turn === mine);
}

function stop() {
  stopJavaScript("You stopped it.");
  python.stop("You stopped it.");
}

function run() {
  const request = requestFor(currentProgram());
  return begin(async (isCurrent) => {
    const runs = { python: { isRunning: true }, javascript: null };
    let isDrawDue = false;
    function draw() {
      isDrawDue = false;
      if (!isCurrent()) return;
      showComparison(runs.python, runs.javascript);
      showNotes("javascript", runs.javascript, editors.javascript);
    }
    clearResults();
    revealResults();
    $("#steps-of").textContent = "it";
    // Python has a head start, since an endless JavaScript would take the processor from it.
    const answered = askPython({ ...request, action: "run" });
    let earlyStop = null;
    stopJavaScript = (reason) => (earlyStop = { reason });
    await Promise.race([answered, new Promise((resolve) => setTimeout(resolve, HEAD_START))]);
    const javascriptEnded = new Promise((resolve) => {
      if (!request.files["main.js"].trim()) return resolve();
      stopJavaScript = runJavaScript(request, (javascript) => {
        runs.javascript = javascript;
        if (!javascript.isRunning) resolve();
        if (!isDrawDue) setTimeout(draw, 20); // once for a burst of lines
        isDrawDue = true;
      });
      if (earlyStop) stopJavaScript(earlyStop.reason);
    });
    runs.python = { ...(await answered), mode: request.mode };
    if (!isCurrent()) return;
    draw();
    showNotes("python", runs.python, editors.python);
    showViewer(runs.python.viewer);
    await javascriptEnded;
    if (isCurrent() && isReordered(runs.python, runs.javascript)) {
      runs.python.isRace = (await askPython({ ...request, action: "explore", wanted: runs.javascript.lines })).isFound;
    }
    draw();
    if (isCurrent()) showProgress("");
  });
}

function explore() {
  const request = requestFor(currentProgram());
  return begin(async (isCurrent) => {
    clearResults();
    revealResults();
    const found = await askPython({ ...request, action: "explore" });
    if (!isCurrent()) return;
    showProgress("");
    showNotes("python", found, editors.python);
    if (found.orders) showOrders(found, editors.python, (seed, number) => replay({ ...request, seed }, number));
  });
}

function replay(request, number) {
  return begin(async (isCurrent) => {
    const replayed = await askPython({ ...request, action: "run" });
    if (!isCurrent()) return;
    showProgress("");
    showNotes("python", replayed, editors.python);
    $("#steps-of").textContent = `order ${number}`;
    showViewer(replayed.viewer);
    $(replayed.viewer ? "#steps" : "#python-notes").scrollIntoView();
  });
}

$("#run").onclick = run;
$("#explore").onclick = explore;
$("#stop").onclick = stop;
$("#share").onclick = copyLink;
$("#mode").onchange = $("#virtual-time").onchange = onEdit;
$("#example").onchange = ({ target }) => (location.hash = target.value && new URLSearchParams({ lesson: target.value }));
$("#reset").onclick = () => {
  setProgram(opened.original, "replace");
  say(opened.notice);
  onEdit();
};
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  run();
});
addEventListener("hashchange", openAddress);
openAddress();
