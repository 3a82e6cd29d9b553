// Showing what the programs did. All of it comes from a learner's code, so all of it is text.
"use strict";

const MOST_LINES = 1000;
const LONGEST_TEXT = 4000;
const NAMES = { python: "Python", javascript: "JavaScript" };

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A traceback has its point at the end.
function clipped(value) {
  const text = String(value);
  return text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT / 2)} … ${text.slice(-LONGEST_TEXT / 2)}` : text;
}

function button(label, onclick) {
  return Object.assign(element("button", label), { type: "button", onclick });
}

function problemView({ text, traceback, line }, editor) {
  const words = traceback ? element("samp", clipped(traceback)) : element("span", ...sentence(clipped(text)));
  const view = element("div", element("p", words));
  if (Number.isInteger(line) && line > 0) view.append(button(`Go to line ${line}`, () => editor.selectLine(line)));
  view.className = "problem";
  return view;
}

// What went wrong on one side.
function showNotes(side, run, editor) {
  const place = $(`#${side}-notes`);
  const state = JSON.stringify([run?.problem, run?.errors, run?.lines?.length > MOST_LINES]);
  if (place.state === state) return; // or a screen reader would say it all again
  place.state = state;
  const notes = run?.problem ? [problemView(run.problem, editor)] : [];
  if (run?.errors) {
    const errors = element("details", element("summary", "Standard error"), element("samp", clipped(run.errors.trimEnd())));
    notes.push(Object.assign(errors, { open: !run.problem }));
  }
  if (run?.lines?.length > MOST_LINES && !run.problem) notes.push(element("p", `Only the first ${plural(MOST_LINES, "line")} are shown.`));
  place.replaceChildren(...(notes.length ? [element("h2", NAMES[side]), ...notes] : []));
}

// "same", "different", or "open" where the side that lacks the line might yet have printed it.
function compareLine(index, runs) {
  if (runs.some((run) => !run?.lines || run.problem?.isUnsupported)) return "open";
  if (runs.some((run) => index >= run.lines.length && (run.isRunning || run.isCutShort))) return "open";
  return runs[0].lines[index] === runs[1].lines[index] ? "same" : "different";
}

const sameLines = (these, those) => JSON.stringify(these) === JSON.stringify(those);

// Whether both ran to their end, and printed the same lines in different orders.
function isReordered(python, javascript) {
  if ([python, javascript].some((run) => !run?.lines || run.isRunning || run.problem)) return false;
  return !sameLines(python.lines, javascript.lines) && sameLines(python.lines.toSorted(), javascript.lines.toSorted());
}

function verdictOf(marks, python, javascript) {
  if (python.isRunning || javascript?.isRunning) return ["", `${python.isRunning ? "Python" : "JavaScript"} is still running…`];
  if (!javascript) return ["", python.lines ? `Python printed ${python.lines.length > MOST_LINES ? "over " : ""}${plural(Math.min(python.lines.length, MOST_LINES), "line")}.` : "Python did not finish."];
  const sides = (test) => Object.entries({ Python: python, JavaScript: javascript }).flatMap(([name, run]) => (test(run) ? name : [])).join(" and the ");
  const unsupported = sides((run) => run.problem?.isUnsupported);
  if (unsupported) return ["", `The ${unsupported} cannot run in the playground, so there is nothing to compare.`];
  const troubled = sides((run) => run.problem);
  const trouble = troubled && ` See above for what happened to the ${troubled}.`;
  if (!python.lines) return ["wrong", `There is nothing to compare.${trouble}`];
  if (marks.includes("different")) {
    const difference = `The outputs first differ at line ${marks.indexOf("different") + 1}.${trouble}`;
    if (python.isRace) return ["", `${difference} This is a race: with other timing, Python prints in JavaScript's order too.`];
    const engine = python.mode === "node" ? "Node" : "Chromium";
    const isOtherEngine = engine === "Node" || !navigator.userAgent.includes("Chrome/");
    const note = isOtherEngine && isReordered(python, javascript) ? ` Python follows ${engine}'s order, and your browser has its own.` : "";
    return ["wrong", difference + note];
  }
  if (!marks.length) return ["", `Neither printed anything.${trouble}`];
  const same = marks.filter((mark) => mark === "same").length;
  if (python.isCutShort || javascript.isCutShort || python.lines.length > MOST_LINES) {
    return ["", `${same ? `The outputs agree for ${plural(same, "line")}, as far as both got.` : "There is nothing to compare."}${trouble}`];
  }
  return [trouble ? "" : "right", `Both print the same ${same === 1 ? "line" : plural(same, "line")}.${trouble}`];
}

// `javascript` is null if there is none to run.
function showComparison(python, javascript) {
  const runs = [python, javascript];
  const count = Math.min(MOST_LINES, Math.max(...runs.map((run) => run?.lines?.length ?? 0)));
  const marks = Array.from({ length: count }, (_, index) => compareLine(index, runs));
  const rows = marks.map((mark, index) => {
    const cells = runs.map((run) => element("td", element("samp", clipped(run?.lines?.[index] ?? ""))));
    const sign = { same: "✓", different: "✗", open: "" }[mark];
    const match = element("td", sign && Object.assign(element("span", sign), { role: "img", ariaLabel: mark }));
    return Object.assign(element("tr", element("td", index + 1), ...cells, match), { className: mark });
  });
  $("#comparison tbody").replaceChildren(...rows);
  $("#comparison").hidden = !count;
  const [tone, words] = verdictOf(marks, python, javascript);
  $("#agreement").className = tone;
  if ($("#agreement").textContent !== words) $("#agreement").textContent = words;
  $("#output").hidden = false;
}

function showViewer(html) {
  const frames = html ? [Object.assign(sandboxedFrame(html), { title: "The recording of this run" })] : [];
  $("#viewer").replaceChildren(...frames);
  $("#steps").hidden = !html;
}

function showOrders({ runs, usualRuns, count, orders }, editor, onChoose) {
  $("#orders-found").textContent = [
    `${count === 1 ? "One order was" : `${plural(count, "order")} were`} found in ${plural(runs, "run")} of the Python, each with other timing.`,
    runs < usualRuns ? `The program takes long, so it got fewer than the usual ${usualRuns}.` : "",
    "This is a sample, so a rare order may be missing.",
    count > orders.length ? `Here are ${orders.length} of them.` : "",
  ].join(" ");
  const usual = orders[0].lines;
  const cards = orders.map(({ lines, problem, count, seed }, index) => {
    const items = lines.slice(0, MOST_LINES).map((line, at) => {
      const text = element("samp", clipped(line));
      return element("li", line === usual[at] ? text : element("mark", text));
    });
    return element(
      "li",
      element("h3", `Order ${index + 1} `, Object.assign(element("span", plural(count, "run")), { className: "tag" })),
      items.length ? Object.assign(element("ol", ...items), { className: "output" }) : element("p", "It prints nothing."),
      problem ? problemView(problem, editor) : "",
      button(`Step through order ${index + 1}`, () => onChoose(seed, index + 1)),
    );
  });
  $("#order-list").replaceChildren(...cards);
  $("#orders").hidden = false;
}
