const save = document.querySelector("#save");
const cancel = document.querySelector("#cancel");

function onSave() {
  console.log("saving");
  requestAnimationFrame(() => {
    console.log("frame: spinner drawn");
  });
  const end = performance.now() + 300;
  while (performance.now() < end) {}
  console.log("saved");
}

save.addEventListener("click", onSave);
cancel.addEventListener("click", () => {
  console.log("cancel clicked");
});

// The user clicks Save, then Cancel.
