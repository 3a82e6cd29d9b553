async function job() {
  console.log("job begins");
  await Promise.resolve();
  console.log("job after promise");
  await scheduler.yield();
  console.log("job after yield");
}

scheduler.postTask(() => console.log("ordinary"));
scheduler.postTask(() => console.log("urgent"), {
  priority: "user-blocking",
});
job();
