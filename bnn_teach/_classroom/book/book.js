// A page of a live book: give each recorded explorer its controls.
// `panel` is frame/panel.js. A recorded frame is {values, file, status, idle} or {values, error}.

import { mount } from "panel";

const FEW = "The book has only some settings. The notebook has them all.";

function replay(figure) {
  const { spec, frames, folder } = JSON.parse(figure.dataset.book), { controls } = spec;
  const url = (frame) => `${folder}/${frame.file}`, fetched = new Map();
  for (const control of controls) Object.assign(control, { handle: null, hidden: false });
  // How far apart two values of a control are, as a share of its range.
  const apart = (k, a, b) => {
    const { kind, stops } = controls[k];
    if (kind !== "slider") return Number(a !== b);
    const place = (value) => stops.findIndex((stop) => stop >= value) / stops.length;
    return Math.abs(place(a) - place(b)) + 1e-6 * (a !== b);
  };
  const least = (list, cost) => list.reduce((a, b) => (cost(b) < cost(a) ? b : a));
  const line = (k) =>
    frames.filter(({ values }) => values.every((value, i) => i === k || value === here.values[i]));
  const homeward = controls.map((c) => c.value);
  const home = least(frames, (f) => f.values.reduce((s, v, k) => s + apart(k, v, homeward[k]), 0));
  let here = home;

  // Keep the other controls still if the book allows it, and otherwise move them least.
  function choose(k, wanted) {
    const was = here.values[k], miss = (frame) => apart(k, frame.values[k], wanted);
    if (controls[k].kind === "resample") return line(k).find((f) => f !== here) ?? elsewhere();
    const onward = (frame) => Math.sign(frame.values[k] - was) === Math.sign(wanted - was);
    const near = line(k).filter((frame) =>
      controls[k].kind === "slider" ? onward(frame) : !miss(frame)
    );
    if (near.length) return least(dragging ? line(k) : near, miss);
    return elsewhere();

    function elsewhere() {
      const others = ({ values }) =>
        values.reduce((sum, v, i) => sum + (i === k ? 0 : apart(i, v, here.values[i])), 0);
      const moved = frames.filter((frame) => frame.values[k] !== was);
      const all = dragging ? frames : moved;
      return all.length ? least(all, (frame) => 4 * miss(frame) + others(frame)) : here;
    }
  }

  function show(frame, moved = []) {
    here = frame;
    ui.set(Object.fromEntries(controls.map(({ name }, k) => [name, frame.values[k]])));
    if (frame.file) ui.show({ url: url(frame), idle: frame.idle, readout: frame.readout });
    const word = moved.length ? `Also moved: ${moved.join(", ")}. ${FEW}` : frame.status;
    ui.say(word, frame.error);
  }

  let dragging = false, jumped = []; // the other controls that this drag has moved
  const ui = mount(figure, spec, {
    move(changes) {
      const names = Object.keys(changes);
      if (names.length > 1 || controls.length === 1 && changes[names[0]] === homeward[0]) {
        return show(home);
      }
      const k = controls.findIndex(({ name }) => name === names[0]);
      const frame = choose(k, changes[names[0]]);
      const moved = controls.filter((_, i) => i !== k && frame.values[i] !== here.values[i]);
      jumped = new Set([...dragging ? jumped : [], ...moved.map((control) => control.label)]);
      show(frame, [...jumped]);
    },
    reach(name) {
      for (const frame of line(controls.findIndex((control) => control.name === name))) {
        if (!frame.file || fetched.has(frame)) continue;
        fetched.set(frame, Object.assign(new Image(), { src: url(frame) }));
      }
    },
  });
  ui.root.onpointerdown = () => [dragging, jumped] = [true, []];
  ui.root.addEventListener("keydown", () => dragging = false);
  ui.image.onerror = () => ui.say("", "This frame is missing. Copy the book's whole folder.");
  ui.image.loading = "lazy";
  ui.hint(FEW);
  figure.prepend(ui.root);
  figure.classList.add("live");
  show(home);
}

document.querySelectorAll("figure[data-book]").forEach(replay);
