async function work(name) {
  console.log(name, "starts");
  await Promise.resolve();
  console.log(name, "resumes");
}

setTimeout(() => console.log("timer"), 0);
work("tea");
work("toast");
console.log("end");
