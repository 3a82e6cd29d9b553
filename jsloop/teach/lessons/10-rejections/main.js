function fail() {
  console.log("handler");
  throw new Error("boom");
}

process.on("unhandledRejection", (error) => {
  console.log("unhandled:", error.message);
});

try {
  Promise.resolve()
    .then(fail)
    .then(() => console.log("next handler"));
} catch (error) {
  console.log("caught:", error.message);
}
console.log("end");
