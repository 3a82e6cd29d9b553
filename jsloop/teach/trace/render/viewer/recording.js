// The recording, unpacked from the rows that page.py writes.

const recording = (() => {
  const data = JSON.parse(byId("recording").textContent);
  const text = data.texts;
  const places = data.places.map((row) => row && { file: row[0], line: row[1], name: row[2] });
  const stacks = data.stacks.map((row) => row.map((place) => places[place]));
  return {
    ...data,
    steps: data.steps.map(([kind, sentence, race, phase, queue, callback, time, stack, place, job, inLibrary]) => ({
      kind: text[kind], sentence: text[sentence], race: text[race], phase: text[phase], queue: text[queue],
      callback: text[callback], time, stack: stacks[stack], place: places[place], job, inLibrary,
    })),
    stays: data.stays.map(([callback, api, queue, place, since, until, due, job]) => ({
      callback: text[callback], api: text[api], queue: text[queue], place: places[place],
      since, until, due, job,
    })),
    promises: data.promises.map(([label, state, value, place, made, settled]) => ({
      label: text[label], state: text[state], value: text[value], place: places[place], made, settled,
    })),
    writes: data.writes.map(([text, stream, step]) => ({ text, stream, step })),
    marks: data.marks.map(([name, start, end, step]) => ({ name, start, end, step })),
    neverRan: data.neverRan.map(([callback, place, count]) => ({ callback: text[callback], place: places[place], count })),
  };
})();

const { steps } = recording;
const last = steps.length - 1;
const hasFailed = recording.ending !== "finished";
const isCheckpoint = (queue) => queue === "ticks" || queue === "microtasks";
const isError = (step) => step.kind === "raise" || (step.kind === "exit" && hasFailed);

// Which of theme.css's colours a step has.
function toneOf(step) {
  if (isError(step)) return "error";
  if (isCheckpoint(step.queue)) return step.queue;
  return step.callback || step.kind === "end" ? step.phase : "";
}

const fileAndLine = ({ file, line }) => `${recording.files[file].name}:${line}`;
const where = (place) => (recording.files.length > 1 ? fileAndLine(place) : `line ${place.line}`);
