function handler() {
  console.log("outer then");
  setTimeout(() => console.log("inner timer"), 0);
  Promise.resolve()
    .then(() => console.log("inner then"));
}

setTimeout(() => console.log("outer timer"), 0);
Promise.resolve().then(handler);
