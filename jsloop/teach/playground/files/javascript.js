// JavaScript's side: the browser itself runs the code, in a fresh worker each time.
"use strict";

function javascriptWorker(port, countPending) {
  const send = port.postMessage.bind(port);
  const addressOf = (text) => `data:text/javascript,${encodeURIComponent(text)}`;

  // Much as Node shows a value.
  function shown(value, depth = 0) {
    if (typeof value === "string") return depth ? `'${value}'` : value;
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value === "function") return `[Function: ${value.name || "anonymous"}]`;
    if (typeof value !== "object" || value === null || value instanceof Error) return String(value);
    if (value instanceof Date || value instanceof RegExp) return String(value);
    const name = value.constructor?.name ?? "Object";
    if (depth > 2) return `[${name}]`;
    const inside = (items, show) => (items.length ? ` ${items.slice(0, 100).map(show).join(", ")} ` : "");
    if (Array.isArray(value)) return `[${inside(value, (each) => shown(each, depth + 1))}]`;
    const entries = value instanceof Map || value instanceof Set ? [...value.entries()] : Object.entries(value);
    const members = inside(entries, ([key, each]) => `${value instanceof Set ? "" : value instanceof Map ? `${shown(key, depth + 1)} => ` : `${key}: `}${shown(each, depth + 1)}`);
    return `${name === "Object" ? "" : `${name} `}{${members}}`;
  }

  function formatted([first, ...rest]) {
    if (typeof first !== "string" || !rest.length) return [first, ...rest].map((each) => shown(each)).join(" ");
    const conversions = { d: Number, i: parseInt, f: parseFloat, c: () => "" };
    const text = first.replace(/%([sdifoOc%])/g, (whole, kind) => {
      if (kind === "%") return "%";
      return rest.length ? shown(conversions[kind] ? conversions[kind](rest.shift()) : rest.shift()) : whole;
    });
    return [text, ...rest.map((each) => shown(each))].join(" ");
  }

  // An `await` outside any function makes the script the body of an async function.
  function runnable(source) {
    const compiles = (kind) => {
      try {
        return Boolean(kind(source));
      } catch {
        return false;
      }
    };
    const awaits = !compiles(Function) && compiles((async () => {}).constructor);
    return awaits ? `(async () => {${source}\n})()` : source;
  }

  // A worker has no page. A port stands in for each button, since its events also come as tasks,
  // are trusted, and have a checkpoint after each listener.
  function makeButtons(ids) {
    const buttons = new Map(ids.map((id) => [id, new MessageChannel()]));
    for (const { port1: button } of buttons.values()) {
      const { addEventListener, removeEventListener, dispatchEvent } = EventTarget.prototype;
      const renamed = (type) => (type === "click" ? "message" : type);
      button.addEventListener = (type, ...rest) => addEventListener.call(button, renamed(type), ...rest);
      button.removeEventListener = (type, ...rest) => removeEventListener.call(button, renamed(type), ...rest);
      button.dispatchEvent = (event) => dispatchEvent.call(button, event.type === "click" ? new Event("message") : event);
      button.click = () => button.dispatchEvent(new Event("click"));
      Object.defineProperty(button, "onclick", { set: (listener) => (button.onmessage = listener) });
      button.start();
    }
    const getElementById = (id) => buttons.get(id)?.port1 ?? null;
    globalThis.document = { getElementById, querySelector: (selector) => getElementById(selector.replace(/^#/, "")) };
    return () => ids.forEach((id) => buttons.get(id).port2.postMessage(null));
  }

  port.onmessage = ({ data: { files, clicks, mostLines } }) => {
    const script = addressOf(`${runnable(files["main.js"])}\n//# sourceURL=main.js`);
    let messages = 0;
    const tell = (message) => messages++ <= mostLines && send(message); // a flood would freeze the page
    const logger = (kind) => (...values) => tell({ [kind]: values.length ? formatted(values) : "" });
    for (const name of Object.keys(console)) {
      console[name] = () => tell({ warning: `The playground does not show console.${name}. Use console.log.` });
    }
    console.log = console.info = console.debug = console.dir = logger("log");
    console.warn = console.error = logger("warning");
    console.assert = (isTrue, ...values) => void (isTrue || console.error("Assertion failed", ...values));

    const lineOf = (error) => Number(error?.stack?.match?.(/main\.js:(\d+)/)?.[1]);
    addEventListener("error", (event) => {
      event.preventDefault();
      const line = lineOf(event.error) || event.lineno;
      tell({ error: event.error === null ? event.message : shown(event.error), line });
    });
    addEventListener("unhandledrejection", (event) => {
      event.preventDefault();
      tell({ error: `Unhandled rejection: ${shown(event.reason)}`, line: lineOf(event.reason) });
    });

    globalThis.Worker = class Worker extends globalThis.Worker {
      constructor(address, options) {
        const name = String(address).replace(/^\.\//, "");
        if (name === "main.js" || !Object.hasOwn(files, name)) throw new Error(`This example has no worker called ${name}.`);
        super(addressOf(files[name]), options);
      }
    };
    globalThis.close = () => {}; // as on a page
    globalThis.fetch = () => Promise.reject(new TypeError("fetch needs the network, which the playground's sandbox does not have."));
    const pending = countPending();
    port.onmessage = () => send({ pending: pending() });
    send({ hasStarted: true });
    const click = clicks.length ? makeButtons(clicks) : null;
    importScripts(script);
    click?.();
  };
}

const ONLY_IN_NODE = ["process", "require", "setImmediate", "clearImmediate", "Buffer", "__filename", "__dirname", "module", "global"];
const ONLY_IN_A_PAGE = ["document", "window", "alert", "prompt", "localStorage", "requestIdleCallback", "MutationObserver"];

function whyLacking(name) {
  if (ONLY_IN_NODE.includes(name)) return `\`${name}\` is Node's, and a browser lacks it. Run this code on your own computer, with \`node main.js\`.`;
  if (ONLY_IN_A_PAGE.includes(name)) return `\`${name}\` belongs to a page, and the playground runs JavaScript in a worker, which has none.`;
  if (name === "scheduler") return "This browser lacks `scheduler`. Try a recent Chrome, Edge or Firefox.";
  return null;
}

function problemOf(error, line) {
  const text = error.replace(/Failed to execute 'importScripts' on 'WorkerGlobalScope': /, "");
  const lack = whyLacking(text.match(/ReferenceError: (?:Can't find variable: )?([\w$]+)/)?.[1]);
  return { text: lack ?? text, line, isUnsupported: lack !== null };
}

// Calls `onChange({lines, errors, problem, isRunning, isCutShort})` as the run goes on, and returns a
// function that stops it.
function runJavaScript({ files, clicks, mostLines, seconds }, onChange) {
  const POLL = 50; // milliseconds
  const run = { lines: [], errors: "", problem: null, isRunning: true, isCutShort: false };
  let quietPolls = 0;
  let messages = 0;
  let limit, silence, poll;

  function end(reason) {
    if (!run.isRunning) return;
    sandbox.end();
    [limit, silence, poll].forEach(clearTimeout);
    run.isRunning = false;
    if (reason && run.problem) run.errors = `${run.problem.text}\n${run.errors}`;
    if (reason) Object.assign(run, { problem: { text: reason }, isCutShort: true });
    onChange(run);
  }

  const endAfter = (delay, cause) => setTimeout(end, delay * 1000, `Stopped after ${delay} s: ${cause}`);

  function askWhatIsPending() {
    silence = endAfter(seconds.stuck, "the script never gives the loop back. Is there an endless loop, or an endless chain of microtasks?");
    sandbox.send(null);
  }

  function onMessage({ hasStarted, pending, log, warning, error, line }) {
    if (hasStarted || pending !== undefined) {
      limit ??= endAfter(seconds.inAll, "a timer, a frame or a worker was still waiting.");
      clearTimeout(silence);
      quietPolls = pending === 0 ? quietPolls + 1 : 0;
      if (quietPolls > 1) end();
      else poll = setTimeout(askWhatIsPending, POLL);
      return;
    }
    quietPolls = 0;
    if (log !== undefined) run.lines = run.lines.concat(String(log).split("\n", mostLines + 1));
    else if (warning !== undefined) run.errors += `${warning}\n`;
    else if (run.problem) run.errors += `${error}\n`;
    else run.problem = problemOf(String(error), line);
    if (run.problem?.isUnsupported) end(); // what it would go on to print is no engine's order
    else if (++messages > mostLines || run.lines.length > mostLines) end(`Stopped after ${mostLines.toLocaleString("en")} lines of output.`);
    else onChange(run);
  }

  const onFailure = () => end("JavaScript could not run in this browser's sandbox.");
  const sandbox = startSandbox(javascriptWorker, { helpers: [countPending], onMessage, onFailure });
  sandbox.send({ files, clicks, mostLines });
  onChange(run);
  return end;
}
