// The index: marks each lesson with the learner's progress, and offers the next one.
"use strict";

const LABELS = { tried: "Tried", read: "✓ Read", solved: "✓ Solved" };
const lessons = [...document.querySelectorAll(".lessons a")];

function showProgress() {
  for (const link of lessons) {
    const state = progressOf(link.dataset.lesson);
    link.querySelector(".state").textContent = LABELS[state] ?? "";
    link.classList.toggle("done", state === "read" || state === "solved");
  }
  const left = lessons.filter((link) => !link.classList.contains("done"));
  const hasBegun = lessons.some((link) => progressOf(link.dataset.lesson));
  $("#progress").textContent = hasBegun ? `${lessons.length - left.length} of ${lessons.length} done` : "";
  $("#forget").hidden = !hasBegun;
  $("#continue").hidden = !left.length;
  $("#continue").href = (left[0] ?? lessons[0]).href;
  $("#continue").textContent = hasBegun ? `Continue with lesson ${lessons.indexOf(left[0]) + 1}` : "Start the course";
}

$("#forget").onclick = () => {
  if (!confirm("Forget which lessons you have done?")) return;
  for (const link of lessons) setProgress(link.dataset.lesson, null);
  showProgress();
};
addEventListener("pageshow", showProgress); // also after Back, which does not load the page again
addEventListener("storage", showProgress); // a lesson in another tab
