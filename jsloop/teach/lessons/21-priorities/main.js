function post(priority) {
  const task = () => console.log(priority);
  scheduler.postTask(task, { priority });
}

post("background");
setTimeout(() => console.log("timer"), 0);
post("user-visible");
post("user-blocking");
queueMicrotask(() => console.log("microtask"));
