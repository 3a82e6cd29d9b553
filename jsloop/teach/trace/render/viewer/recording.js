// The recording, unpacked from the rows that page.py writes.

const recording = (() => {
  const data = JSON.parse(document.getElementById("recording").textContent);
  const text = data.texts;
  const places = data.places.map((row) => row && { file: row[0], line: row[1], name: row[2] });
  const stacks = data.stacks.map((row) => row.map((place) => places[place]));
  return {
    ...data,
    steps: data.steps.map(([kind, sentence, race, phase, queue, callback, time, stack, place, job]) => ({
      kind: text[kind], sentence: text[sentence], race: text[race], phase: text[phase],
      queue: text[queue], callback: text[callback], time, stack: stacks[stack], place: places[place], job,
    })),
    stays: data.stays.map(([callback, api, queue, place, since, until, due, job]) => ({
      callback: text[callback], api: text[api], queue: text[queue], place: places[place],
      since, until, due, job,
    })),
    promises: data.promises.map(([label, state, value, place, made, settled]) => ({
      label: text[label], state: text[state], value: text[value], place: places[place], made, settled,
    })),
    printed: data.printed.map(([text, stream, step]) => ({ text, stream, step })),
  };
})();

const isCheckpoint = (queue) => queue === "ticks" || queue === "microtasks";

// Which of theme.css's colours a step has.
function toneOf(step) {
  if (isCheckpoint(step.queue)) return step.queue;
  return step.callback || step.kind === "end" ? step.phase : "";
}

const byId = (id) => document.getElementById(id);

// Strings become text nodes, so nothing that a program printed is ever read as markup.
function element(tag, { dataset, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.dataset, dataset);
  made.append(...children);
  return made;
}

function chip(name, note, dataset) {
  const parts = [element("code", {}, name), ...(note ? [element("small", {}, note)] : [])];
  return element("li", { className: name.length > 20 ? "chip long" : "chip", title: name, dataset }, ...parts);
}

const formatTime = (ms) => `${ms.toLocaleString("en", { maximumFractionDigits: ms < 100 ? 1 : 0 })} ms`;
