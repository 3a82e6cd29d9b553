// The console, as a terminal would have shown it at each step.

const CONTROLS = new RegExp(recording.terminalControls);

// Each line has the pieces in which it was written, with the step of each.
const consoleLines = (() => {
  const [lines, open] = [[], {}];
  for (const { text, stream, step } of recording.writes) {
    for (const [piece] of text.matchAll(/[^\n]*\n|[^\n]+/g)) {
      if (!open[stream]) lines.push((open[stream] = { stream, pieces: [] }));
      open[stream].pieces.push({ text: piece.replace("\n", ""), step });
      if (piece.endsWith("\n")) open[stream] = null;
    }
  }
  return lines;
})();

// The same rules as `as_seen` in wording.py.
function asSeen(pieces) {
  let [cells, cursor] = [[], 0];
  pieces.map((piece) => piece.text).join("").split(CONTROLS).forEach((part, i) => {
    if (i % 2 === 0) for (const character of part) cells[cursor++] = character;
    else if (part === "\r") cursor = 0;
    else if (part === "\b") cursor = Math.max(0, cursor - 1);
    else if (part === "\x1b[K" || part === "\x1b[0K") cells.length = cursor;
    else if (part === "\x1b[2K") cells = Array(cursor).fill(" ");
  });
  return cells.join("");
}

function showConsole(index, tone) {
  const panel = byId("console");
  const lines = consoleLines.filter((line) => line.pieces[0].step <= index);
  const draw = (line) => {
    const pieces = line.pieces.filter((piece) => piece.step <= index);
    const { step } = pieces.at(-1);
    const className = step === index ? `${line.stream} new` : line.stream;
    return element("li", { className, dataset: { step, tone } }, asSeen(pieces));
  };
  fillList(panel, lines, draw, lines.length - 1);
  panel.scrollTop = panel.scrollHeight;
}
