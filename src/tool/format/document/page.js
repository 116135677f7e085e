"use strict";
// Search, folding and the choice of theme. The page reads well without them.

const MOST_MARKS = 2000;
const search = document.getElementById("search");
const found = document.getElementById("found");
const foldButton = document.getElementById("folds");
const themeButton = document.getElementById("theme");
const main = document.querySelector("main");
const folds = [...main.querySelectorAll("details")];
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
let marks = [];
let current = 0;
let openedBySearch = [];

function clearMarks() {
  for (const mark of marks) mark.replaceWith(mark.textContent);
  for (const fold of openedBySearch) fold.open = false;
  if (marks.length) main.normalize();
  marks = [];
  openedBySearch = [];
}

function unfoldAround(element) {
  for (const fold of foldsAround(element.closest("summary")?.parentElement ?? element)) {
    if (!fold.open) openedBySearch.push(fold);
    fold.open = true;
  }
}

function* foldsAround(element) {
  while ((element = element.parentElement.closest("details"))) yield element;
}

function markAll(query) {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const walker = document.createTreeWalker(main, NodeFilter.SHOW_TEXT);
  while (marks.length < MOST_MARKS && walker.nextNode()) {
    const node = walker.currentNode;
    const match = pattern.exec(node.data);
    if (!match || node.parentElement.closest("svg")) continue;
    const text = node.splitText(match.index);
    const mark = document.createElement("mark");
    text.splitText(match[0].length);
    text.replaceWith(mark);
    mark.append(text);
    marks.push(mark);
    unfoldAround(mark);
    walker.currentNode = text;
  }
}

function goTo(index) {
  marks[current]?.classList.remove("current");
  if (!marks.length) {
    found.value = search.value ? "no match" : "";
    return;
  }
  current = (index + marks.length) % marks.length;
  found.value = `${current + 1} of ${marks.length}${marks.length < MOST_MARKS ? "" : "+"}`;
  unfoldAround(marks[current]);
  marks[current].classList.add("current");
  marks[current].scrollIntoView({ block: "center" });
}

function find() {
  clearMarks();
  if (search.value) markAll(search.value);
  goTo(0);
}

function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : systemIsDark.matches;
}

function labelButtons() {
  themeButton.textContent = isDark() ? "Light" : "Dark";
  foldButton.textContent = folds.every((fold) => fold.open) ? "Fold all" : "Unfold all";
}

search.addEventListener("input", find);
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") goTo(current + (event.shiftKey ? -1 : 1));
  if (event.key === "Escape") {
    search.value = "";
    find();
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
  search.select();
});
foldButton.addEventListener("click", () => {
  const open = !folds.every((fold) => fold.open);
  for (const fold of folds) fold.open = open;
  openedBySearch = [];
  labelButtons();
});
themeButton.addEventListener("click", () => {
  document.documentElement.dataset.theme = isDark() ? "light" : "dark";
  labelButtons();
});
main.addEventListener("toggle", labelButtons, true);
systemIsDark.addEventListener("change", labelButtons);

labelButtons();
foldButton.hidden = !folds.length;
document.querySelector("header").hidden = false;
