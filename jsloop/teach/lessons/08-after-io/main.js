const fs = require("node:fs");

function onRead(error, data) {
  console.log("file read");
  setTimeout(() => console.log("timer"), 0);
  setImmediate(() => console.log("immediate"));
}

fs.readFile(__filename, onRead);
console.log("end");
