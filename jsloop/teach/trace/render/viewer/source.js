// The source: a tab for each file, and the lines that a step is at.

let shownFile = -1;
let markedLines = [];

function buildFileTabs() {
  const tab = ({ name }, file) => element("button", { onclick: () => showSource(steps[index], { file }) }, name);
  byId("files").append(...recording.files.map(tab));
}

// Shows a line, and stays at the same step.
function showPlace(place) {
  showSource(steps[index], place);
  byId("source-panel").scrollIntoView({ block: "nearest" });
}

const placeLink = (place) => place && element("button", { className: "link", onclick: () => showPlace(place) }, where(place));

function showFile(file) {
  shownFile = file;
  const lines = recording.files[file]?.lines ?? [];
  byId("source").innerHTML = lines.map((html, i) => `<li value="${i + 1}">${html}</li>`).join(""); // escaped by highlight.py
  byId("source").scrollTop = 0;
  const tabs = byId("files");
  [...tabs.children].forEach((tab, i) => (tab.ariaPressed = i === file));
  tabs.scrollLeft = tabs.children[file]?.offsetLeft - tabs.clientWidth / 2;
}

// `wanted` is a file, and perhaps a line in it, that the reader has asked for.
function showSource(step, wanted) {
  const source = byId("source");
  const file = (wanted ?? step.place)?.file ?? Math.max(shownFile, 0);
  if (file !== shownFile) showFile(file);
  source.dataset.tone = toneOf(step);
  for (const line of markedLines) line.className = "";
  markedLines = [];
  const mark = (place, className) => {
    const line = place?.file === file && source.children[place.line - 1];
    if (line) markedLines.push(Object.assign(line, { className }));
  };
  for (const place of step.stack) mark(place, "caller");
  // With none of the user's code running, the line is the one that the step is about.
  mark(step.place, step.stack.length ? "current" : "origin");
  mark(wanted, "origin");
  if (markedLines.length) reveal(markedLines.at(-1));
}

// On a small screen the source may be out of sight, so the line is also under the sentence.
function showLine({ place }) {
  const html = recording.files[place?.file]?.lines[place.line - 1];
  byId("line-place").textContent = html ? where(place) : "";
  byId("line-text").innerHTML = html ?? "";
}
