const button = document.querySelector("#button");

function listen(name) {
  button.addEventListener("click", (event) => {
    const by = event.isTrusted ? "user" : "script";
    console.log(by, "listener", name);
    queueMicrotask(() => {
      console.log(by, "microtask", name);
    });
  });
}

listen("1");
listen("2");
button.dispatchEvent(new Event("click"));
// The user clicks the button.
