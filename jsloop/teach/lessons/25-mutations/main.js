const state = document.body.dataset;

function report(records) {
  console.log("changes:", records.length);
}

function later() {
  state.color = "blue";
  console.log("timer");
}

new MutationObserver(report)
  .observe(document.body, { attributes: true });
setTimeout(later, 0);
queueMicrotask(() => console.log("before"));
state.color = "red";
queueMicrotask(() => console.log("between"));
state.size = "large";
console.log("end");
