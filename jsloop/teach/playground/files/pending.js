// Counts what a script still waits for, since a browser does not say when one has ended.
// It queues no microtask before one of the script's, and no task, so the order stays the same.
function countPending() {
  const waiting = new Set();
  const wrap = (owner, name, wrapper) => {
    const plain = owner?.[name]?.bind(owner);
    if (plain) owner[name] = (...args) => wrapper(plain, ...args);
  };

  for (const [set, clear, kind, repeats] of [
    ["setTimeout", "clearTimeout", "timer", false],
    ["setInterval", "clearInterval", "timer", true],
    ["requestAnimationFrame", "cancelAnimationFrame", "frame", false],
    ["requestIdleCallback", "cancelIdleCallback", "idle", false],
  ]) {
    wrap(globalThis, set, (plain, callback, ...rest) => {
      if (typeof callback !== "function") return plain(callback, ...rest);
      const id = plain(function (...args) {
        if (!repeats) waiting.delete(kind + id);
        callback.apply(this, args);
      }, ...rest);
      waiting.add(kind + id);
      return id;
    });
    wrap(globalThis, clear, (plain, id) => {
      waiting.delete(kind + id);
      plain(id);
    });
  }

  wrap(globalThis.scheduler, "postTask", (plain, callback, options) => {
    if (typeof callback !== "function" || options?.signal?.aborted) return plain(callback, options);
    const done = () => waiting.delete(done);
    waiting.add(done);
    options?.signal?.addEventListener("abort", done);
    return plain(() => (done(), callback()), options);
  });

  // A signal's timeout counts once something listens for it.
  const signals = [];
  wrap(AbortSignal, "timeout", (plain, delay) => {
    const signal = plain(delay);
    wrap(signal, "addEventListener", (listen, ...args) => (signals.push(signal), listen(...args)));
    return signal;
  });

  globalThis.Worker = class Worker extends globalThis.Worker {
    constructor(...args) {
      super(...args);
      waiting.add(this);
    }

    terminate() {
      waiting.delete(this);
      super.terminate();
    }
  };

  // A message or a continuation arrives at once, so it is enough to know that one was sent lately.
  let hasPosted = false;
  for (const [owner, name] of [
    [MessagePort.prototype, "postMessage"],
    [BroadcastChannel.prototype, "postMessage"],
    [globalThis.scheduler, "yield"],
  ]) {
    const plain = owner?.[name];
    if (!plain) continue;
    owner[name] = function (...args) {
      hasPosted = true;
      return plain.apply(this, args);
    };
  }

  return () => {
    const count = waiting.size + signals.filter((signal) => !signal.aborted).length + hasPosted;
    hasPosted = false;
    return count;
  };
}
