// Where a learner's code runs: in a worker, so that it can be ended, inside a sandboxed frame, so
// that it has neither the site's origin nor the network. What comes back from there is only data.
"use strict";

const NO_NETWORK = [
  "default-src 'none'",
  "script-src 'unsafe-inline' 'unsafe-eval' blob: data:",
  "worker-src blob: data:",
  "style-src 'unsafe-inline'",
  "img-src data:",
].join("; ");

function sandboxedFrame(html) {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.srcdoc = `<!doctype html><meta http-equiv="Content-Security-Policy" content="${NO_NETWORK}">${html}`;
  return frame;
}

// The frame's whole script. The worker is given a port, over which it talks to the page.
function relay() {
  onmessage = ({ source, data: { script, type }, ports }) => {
    if (source !== parent) return;
    globalThis.worker = new Worker(`data:text/javascript,${encodeURIComponent(script)}`, { type });
    worker.onerror = () => ports[1].postMessage(null);
    worker.postMessage(null, [ports[0]]);
  };
}

// Calls `main(port, ...helpers)` in a new worker. They are sent as text, since a page on the disk
// cannot load a worker's file, so they can use nothing else of the page's.
function startSandbox(main, { helpers = [], type = "classic", onMessage, onFailure }) {
  const script = `addEventListener("message", ({ ports }) => (${main})(ports[0], ${helpers}), { once: true });`;
  const [messages, failures] = [new MessageChannel(), new MessageChannel()];
  messages.port1.onmessage = ({ data }) => onMessage(data);
  failures.port1.onmessage = onFailure;
  const frame = sandboxedFrame(`<script>(${relay})()</script>`);
  // Not `hidden`, since a frame that is not drawn gets no animation frames.
  Object.assign(frame, { className: "sandbox", title: "Sandbox", tabIndex: -1, ariaHidden: "true" });
  const begin = () => frame.contentWindow.postMessage({ script, type }, "*", [messages.port2, failures.port2]);
  frame.addEventListener("load", begin, { once: true });
  document.body.append(frame);
  return {
    send: (message) => messages.port1.postMessage(message),
    end() {
      for (const { port1 } of [messages, failures]) {
        port1.onmessage = null;
        port1.close();
      }
      frame.remove();
    },
  };
}
