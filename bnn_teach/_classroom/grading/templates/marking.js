// Saves what was typed on a page of answers as a file for `bnn-teach grade --marks`.
//
// Each edit is a draft of a decision: it has an identity, the ground on which it was made, and the
// decisions that it follows. The browser keeps a draft, for every tab, until `grade` has taken it.

const form = document.querySelector("form"), footer = form.querySelector("footer");
const { homework, exercise, maximum, place } = form.dataset;
const known = new Set(form.dataset.known.split(" "));
const prefix = JSON.stringify([place, homework, exercise]);
const rows = [...form.querySelectorAll("section")].map((section) => {
  const [points, comment] = section.querySelectorAll("input, textarea");
  const { student, id, ground, follows } = section.dataset;
  const key = prefix + JSON.stringify([student, id]), note = section.querySelector("[role=alert]");
  return { section, points, comment, note, key, student, id, ground, follows: follows.split(" ") };
});
const drafts = new Map();
let warning = "";

function inStorage(action) {
  try {
    action(localStorage);
  } catch {
    warning = " This browser keeps nothing: save before you leave the page.";
  }
}

function keep(key, draft) {
  drafts.set(key, draft);
  inStorage((storage) => storage.setItem(key, JSON.stringify(draft)));
}

function load() {
  inStorage((storage) => {
    for (const key of Object.keys(storage).filter((key) => key.startsWith(prefix))) {
      const draft = JSON.parse(storage.getItem(key));
      if (!known.has(draft.decision)) drafts.set(key, draft);
    }
  });
  rows.forEach(show);
  report();
}

function problem(text) {
  const isMark = /^(\d+[.,]?\d*|[.,]\d+)$/.test(text) && +text.replace(",", ".") <= +maximum;
  return !text || isMark ? "" : `Points must be a number from 0 to ${+maximum}.`;
}

function show(row) {
  const { points, comment } = row, draft = drafts.get(row.key);
  let note = "";
  if (draft?.ground === row.ground) {
    if (points.value.trim() !== draft.points) points.value = draft.points;
    if (comment.value !== draft.comment) comment.value = draft.comment;
    if (row.follows.some((other) => other && !draft.follows.includes(other))) {
      note = `Meanwhile, ${points.defaultValue || "something else"} was recorded. ` +
        "Type your mark again to replace that.";
    }
  } else if (draft) {
    note = `You typed "${draft.points} ${draft.comment}" before this answer or question changed.`;
  }
  points.setCustomValidity(problem(points.value.trim()));
  row.note.textContent = points.validationMessage || note;
  row.section.className = points.value && points.validity.valid ? "won" : "waiting";
  if (comment.value || comment.style.height) {
    comment.style.height = "auto";
    comment.style.height = `${comment.scrollHeight + 4}px`;
  }
}

function edit(row) {
  const { student, id, ground } = row, last = drafts.get(row.key);
  const follows = [...row.follows, ...last?.follows ?? [], last?.saved ? last.decision : ""];
  keep(row.key, {
    student,
    id,
    points: row.points.value.trim(),
    comment: row.comment.value,
    decision: `page-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`,
    follows: [...new Set(follows)].filter(Boolean),
    ground,
  });
  show(row);
  report();
}

function report(advice = "") {
  const marked = rows.filter((row) => row.section.className === "won").length;
  const unsaved = [...drafts.values()].filter((draft) => !draft.saved).length;
  const progress = +maximum ? `${marked} of ${rows.length} marked; ` : "";
  footer.querySelector("[role=status]").textContent =
    `${progress}${unsaved} not saved. ${advice}${warning}`;
  form.style.setProperty("--footer", `${footer.offsetHeight}px`);
}

function goTo(row) {
  const field = row.points.disabled ? row.comment : row.points;
  field.focus({ preventScroll: true });
  if (field === row.points) field.select();
  row.section.scrollIntoView();
}

function save() {
  load();
  const wrong = rows.find((row) => !row.points.validity.valid);
  if (wrong) return goTo(wrong), report("Not saved: correct these points first.");
  const columns = ["student", "id", "exercise", "points", "comment", "homework"];
  columns.push("decision", "follows", "ground");
  // As in _files.py, an apostrophe stops a spreadsheet from running a cell as a formula.
  const cell = (text) =>
    `"${text.replace(/(^|[;\t])(?=\s*[=+@-])/g, "$1'").replaceAll('"', '""')}"`;
  const lines = [columns];
  for (const [key, draft] of drafts) {
    const all = { ...draft, exercise, homework, follows: draft.follows.join(" ") };
    lines.push(columns.map((name) => cell(all[name])));
    keep(key, { ...draft, saved: true });
  }
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n")], { type: "text/csv" }));
  // Two markers' files end up in one folder, so each file has a name of its own.
  const own = crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
  const download = `${homework}-${exercise}-marks-${own}.csv`;
  Object.assign(document.createElement("a"), { href, download }).click();
  report("Now run the same grade command, with --marks and the file.");
}

rows.forEach((row, index) => {
  row.section.oninput = () => edit(row);
  row.section.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    if (event.shiftKey && event.target === row.comment) return;
    event.preventDefault();
    const next = rows[index + (event.shiftKey ? -1 : 1)];
    if (!row.points.validity.valid) goTo(row);
    else if (next) goTo(next);
    else footer.querySelector("button").focus();
  };
});
addEventListener("keydown", (event) => {
  if (event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  save();
});
addEventListener("storage", load); // another tab has typed something
addEventListener("beforeunload", (event) => {
  if (warning && [...drafts.values()].some((draft) => !draft.saved)) event.preventDefault();
});
form.onsubmit = (event) => event.preventDefault();
footer.querySelector("button").onclick = save;
load();
