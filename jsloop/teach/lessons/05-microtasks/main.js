function parent() {
  console.log("parent");
  queueMicrotask(() => console.log("child"));
}

setTimeout(() => console.log("timer"), 0);
queueMicrotask(parent);
queueMicrotask(() => console.log("sibling"));
