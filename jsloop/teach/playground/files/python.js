// Python's side: loads Pyodide and jsloop when they are first needed, and passes on requests.
"use strict";

async function pythonWorker(port) {
  const nextMessage = () => new Promise((resolve) => (port.onmessage = ({ data }) => resolve(data)));
  const load = (file) => import(`data:text/javascript,${encodeURIComponent(new TextDecoder().decode(file))}`);
  let deadline = Infinity;
  let onTurn = () => {};

  // A program may be stuck for `seconds.stuck`, and may go on for `seconds.inAll` if it is not.
  function startClock({ seconds }) {
    const end = Date.now() + seconds.inAll * 1000;
    let toldAt = Date.now();
    onTurn = () => {
      const now = Date.now();
      if (deadline === Infinity || now > end) return;
      deadline = Math.min(end, now + seconds.stuck * 1000);
      if (now - toldAt < 500) return;
      toldAt = now;
      port.postMessage({ isAlive: true });
    };
    deadline = Date.now() + seconds.stuck * 1000;
  }

  try {
    const files = await nextMessage();
    // The sandbox has no network, so Pyodide finds its files among those that the page has sent.
    const { fetch } = globalThis;
    globalThis.fetch = async (address) =>
      new Response(files[String(address).split("/").pop()], { headers: { "Content-Type": "application/wasm" } });
    const { loadPyodide } = await load(files["pyodide.mjs"]);
    const createPyodideModule = (await load(files["pyodide.asm.mjs"])).default;
    const pyodide = await loadPyodide({ indexURL: "file:///", createPyodideModule, stdin: () => null });
    globalThis.fetch = fetch;
    pyodide.unpackArchive(files["jsloop.zip"], "zip", { extractDir: pyodide.runPython("import site; site.getsitepackages()[0]") });
    pyodide.pyimport("jsloop.teach.playground.browser").install(() => onTurn());
    const runner = pyodide.pyimport("jsloop.teach.playground.runner");
    const answer = runner.answer.copy();
    runner.warm_up();
    // Python polls this for a signal. Shared memory would need headers that a static host lacks.
    pyodide.setInterruptBuffer({
      get 0() {
        if (Date.now() < deadline) return 0;
        deadline = Infinity;
        return 2; // SIGINT
      },
      set 0(_) {},
    });
    const fresh = pyodide._module.HEAPU8.slice();
    for (let reply = "{}"; ; ) {
      port.postMessage({ reply });
      pyodide._module.HEAPU8.set(fresh); // a new interpreter for each program, at the cost of a copy
      const request = await nextMessage();
      startClock(request);
      reply = answer(JSON.stringify(request));
      deadline = Infinity;
    }
  } catch (error) {
    const text = String(error?.message ?? error);
    port.postMessage({ failure: text.match(/^\w+Error\b.*/m)?.[0] ?? text });
  }
}

// What bundle.py has packed into a script.
async function unpack(path) {
  const script = Object.assign(document.createElement("script"), { src: `${path}.js` });
  await new Promise((resolve, reject) => {
    script.onload = resolve;
    script.onerror = () => reject(new Error(`The site lacks its file playground/${path}.js. Copy the whole folder.`));
    document.head.append(script);
  }).finally(() => script.remove());
  const text = atob(script.packed);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

async function download(address) {
  try {
    const response = await fetch(address, { referrerPolicy: "no-referrer" });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return await response.arrayBuffer();
  } catch ({ message }) {
    throw new Error(
      `Python could not be loaded from ${new URL(address).host} (${message}). Check your connection, and run again. ` +
        "For use without a network, build the site with `jsloop learn --html DIR --pyodide FOLDER`.",
    );
  }
}

class Python {
  static GRACE = 7; // seconds past the time limit, in which to make the viewer of what ran

  #pyodide;
  #files = null;
  #sandbox = null;
  #waiting = null;
  #watchdog = null;
  #patience = 0; // seconds

  constructor(pyodide) {
    this.#pyodide = pyodide;
  }

  get isLoaded() {
    return this.#sandbox !== null;
  }

  async load() {
    if (this.isLoaded) return;
    if (!globalThis.WebAssembly) throw new Error("Python needs WebAssembly, which is switched off in this browser.");
    const files = await this.#wait(({ resolve, reject }) => this.#fetchFiles().then(resolve, reject));
    this.#sandbox = startSandbox(pythonWorker, {
      type: "module",
      onMessage: ({ reply, isAlive, failure }) => {
        if (isAlive) this.#watch();
        else if (reply) this.#waiting?.resolve(reply);
        else this.stop(`Python stopped working, and will start afresh: ${failure}`);
      },
      onFailure: () => this.stop("Python could not run in this browser. Try a recent Chrome, Edge or Firefox."),
    });
    await this.#wait(() => this.#sandbox.send(files));
  }

  async ask(request) {
    this.#patience = request.seconds.stuck + Python.GRACE;
    this.#watch();
    try {
      return JSON.parse(await this.#wait(() => this.#sandbox.send(request)));
    } finally {
      clearTimeout(this.#watchdog);
    }
  }

  // Ends whatever is under way, with this as its error.
  stop(reason) {
    if (!this.#waiting) return;
    this.#sandbox?.end();
    this.#sandbox = null;
    this.#waiting.reject(new Error(reason));
  }

  // A program can catch the interruption, or be stuck where Python does not look for one.
  #watch() {
    clearTimeout(this.#watchdog);
    const giveUp = () => this.stop(`Stopped after ${this.#patience} s without a sign of life. Is there an endless loop?`);
    this.#watchdog = setTimeout(giveUp, this.#patience * 1000);
  }

  #wait(begin) {
    const outcome = new Promise((resolve, reject) => begin((this.#waiting = { resolve, reject })));
    return outcome.finally(() => (this.#waiting = null));
  }

  async #fetchFiles() {
    const { host, files } = this.#pyodide;
    const named = async (name, content) => [name, await content];
    const parts = () => [
      named("jsloop.zip", unpack("jsloop.zip")),
      ...files.map((name) => named(name, host ? download(host + name) : unpack(`pyodide/${name}`))),
    ];
    return (this.#files ??= Object.fromEntries(await Promise.all(parts())));
  }
}
