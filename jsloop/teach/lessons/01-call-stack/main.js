function inner() {
  console.log("enter inner");
  console.log("leave inner");
}

function outer() {
  console.log("enter outer");
  inner();
  console.log("leave outer");
}

outer();
console.log("end");
