// What the Promises/A+ suite expects around it, with every promise and timer left to Python.
// Values cross as numbers: an index into `own`, or the negative of one into Python's table.

globalThis.global = globalThis;

const own = [undefined];
const proxies = new Map();
const numbers = new Map();

function toNumber(value) {
  return numbers.get(value) ?? own.push(value) - 1;
}

function fromNumber(number) {
  if (number >= 0) return own[number];
  if (!proxies.has(number)) {
    proxies.set(number, makeProxy[kindInPython(number)](number));
    numbers.set(proxies.get(number), number);
  }
  return proxies.get(number);
}

const makeProxy = {
  function: (number) => (...args) => fromNumber(callInPython(number, ...args.map(toNumber))),
  Promise: (number) => ({ then: (...args) => python.then(fromNumber(number), ...args.slice(0, 2)) }),
  TypeError: () => new TypeError(),
};

// Gives [whether it threw, the result or what it threw].
function attempt(action) {
  try {
    return JSON.stringify([false, toNumber(action())]);
  } catch (reason) {
    return JSON.stringify([true, toNumber(reason)]);
  }
}

const python = {};
const expose = (name, number) => void (python[name] = fromNumber(number));
const kindInJs = (number) => (own[number] === null ? "null" : typeof own[number]);
const callInJs = (number, ...args) => attempt(() => (0, own[number])(...args.map(fromNumber)));
const thenInJs = (number) =>
  attempt(() => {
    const then = own[number].then;
    return typeof then === "function" ? then.bind(own[number]) : then; // as Python binds a method
  });

globalThis.setTimeout = (callback, delay) => void python.setTimeout(callback, delay ?? 0);
globalThis.clearTimeout = () => {}; // Sinon tries it out as it loads, and the suite never does
const numberInJs = (number) => own[number];

globalThis.adapter = {
  resolved: (value) => python.resolved(value),
  rejected: (reason) => python.rejected(reason),
  deferred() {
    const deferred = {};
    deferred.promise = python.create((resolve, reject) => {
      Object.assign(deferred, { resolve, reject });
    });
    return deferred;
  },
};

function assert(condition) {
  if (!condition) throw new Error("assertion failed");
}
assert.strictEqual = (actual, expected) => assert(actual === expected);
assert.notStrictEqual = (actual, expected) => assert(actual !== expected);

const modules = { assert };
function require(path) {
  const name = path.split("/").pop();
  if (!(name in modules)) {
    const module = { exports: {} };
    new Function("module", "exports", "require", sourceOf(name))(module, module.exports, require);
    modules[name] = module.exports;
  }
  return modules[name];
}

function loadSuite() {
  (0, eval)(sourceOf("sinon")); // its bundle for browsers, which defines a global
  modules.sinon = sinon;
  require("testFiles");
}

// As much of Mocha as the suite uses.
let group = { title: "", before: [], after: [] };
function describe(title, body) {
  const outer = group;
  group = { title: `${outer.title} ${title}`, before: [...outer.before], after: [...outer.after] };
  body();
  group = outer;
}
const beforeEach = (hook) => group.before.push(hook);
const afterEach = (hook) => group.after.push(hook);
function specify(title, test) {
  const { before, after } = group;
  const start = (done) => {
    before.forEach((hook) => hook());
    test(done);
    if (test.length === 0) done();
  };
  addCase(`${group.title} ${title}`, toNumber(start), toNumber(() => after.forEach((hook) => hook())));
}
