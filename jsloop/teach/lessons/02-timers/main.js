console.log("start");
setTimeout(() => console.log("2 s timer"), 2000);
setTimeout(() => console.log("0 ms timer"), 0);
console.log("end");
