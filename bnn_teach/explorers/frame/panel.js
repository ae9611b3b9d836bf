// An explorer on the page. Python draws every picture; this file holds the controls.
//
// `mount` builds the panel. In a notebook, `render` joins it to the kernel; in a book, the frames
// come from files. A frame is {url, values, status, panels, points, idle}: see `wire.py`.

const KEPT_BYTES = 32e6; // of frames drawn ahead, while the explorer is in view
const MOST_PREFETCHED = 400;
const MOST_UNDONE = 200;
const SILENCE = "Waiting for the kernel. If it has stopped, run the cells again.";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const OUR_KEYS = /^(Arrow|Page|Home|End|Delete|Backspace|Enter|[ cnp]$)/;

function make(parent, tag, className, properties = {}) {
  const element = Object.assign(document.createElement(tag), { className }, properties);
  return parent.appendChild(element);
}

// Writing even the same text again would make the browser lay the page out.
function refresh(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (element[name] !== value) element[name] = value;
  }
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const gap = (a, b) => Math.abs(a - b);
const nearest = (stops, to) => stops.reduce((a, b) => (gap(b, to) < gap(a, to) ? b : a));

// An axis is a table of the data values at equal steps along it, so any scale will do.
function toData(table, share) {
  const at = clamp(share, 0, 1) * (table.length - 1);
  const i = Math.min(Math.floor(at), table.length - 2), step = table[i + 1] - table[i];
  const digits = clamp(Math.ceil(-Math.log10(Math.abs(step) * (table.length - 1) / 1000)), 0, 100);
  return Number((table[i] + (at - i) * step).toFixed(digits));
}

function toShare(table, value) {
  const rising = table.at(-1) > table[0];
  let i = 0;
  while (i < table.length - 2 && (value > table[i + 1]) === rising) i++;
  return (i + (value - table[i]) / (table[i + 1] - table[i])) / (table.length - 1);
}

// Where the pointer is in an element, as shares of its size from the bottom left.
function shares(event, element) {
  const box = element.getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
}

function onDrag(element, ui, begin) {
  // Chromium would take a quick drag for a fling, and spend the next tap on stopping it.
  element.addEventListener("touchmove", (event) => event.preventDefault());
  element.onpointerdown = (event) => {
    if (event.button) return;
    event.preventDefault();
    element.focus({ preventScroll: true });
    element.setPointerCapture(event.pointerId);
    ui.stroke = "begun";
    element.onpointermove = begin(event);
    element.onlostpointercapture = () => {
      element.onpointermove = ui.stroke = null;
      ui.release();
    };
  };
}

// Each kind of control builds itself, and returns a function that brings it up to date.

function slider(control, ui) {
  const { name } = control, stops = [...control.stops], texts = [...control.texts];
  const row = ui.row(control), input = make(row, "input", "", { type: "range", min: 0 });
  const readout = make(row, "span", "bnn-readout");
  input.oninput = () => ui.move({ [name]: stops[input.value] });
  input.onchange = ui.release;
  row.onpointerenter = input.onfocus = () => ui.reach(name);
  return () => {
    const value = ui.inUse(name), within = clamp(value, stops[0], stops.at(-1));
    if (!stops.includes(within)) { // Python may set a value between two stops
      const at = stops.findIndex((stop) => stop > within);
      stops.splice(at, 0, within);
      texts.splice(at, 0, String(Number(within.toPrecision(6))));
    }
    const at = stops.indexOf(within), text = value === within ? texts[at] : `${value}`;
    const ariaValueText = ui.isIdle(name) ? `${text}, not in use` : text;
    refresh(input, { max: `${stops.length - 1}`, value: `${at}`, ariaValueText });
    refresh(readout, { textContent: ui.isIdle(name) ? "–" : text });
  };
}

function menu(row, texts) {
  const select = make(row, "select", "");
  for (const text of texts) make(select, "option", "", { textContent: text });
  return select;
}

function choice(control, ui) {
  const select = menu(ui.row(control), control.texts);
  select.onchange = () => ui.move({ [control.name]: select.selectedIndex });
  return () => refresh(select, { selectedIndex: ui.values[control.name] });
}

function toggle(control, ui) {
  const input = make(ui.row(control), "input", "", { type: "checkbox" });
  input.onchange = () => ui.move({ [control.name]: input.checked });
  return () => input.checked = ui.values[control.name];
}

function resample({ name, label }, ui) {
  ui.button(label, () => ui.move({ [name]: ui.values[name] + 1 }));
  return () => {};
}

// Markers for the rows that `read` gives. `write` takes new rows; `nudge` may replace an arrow key.
function markers(control, ui, read, write, nudge) {
  const { label, fewest = 1, most = 1, classes = [] } = control;
  const kind = classes.length && menu(ui.row({ label: "Class of a new point" }), classes);
  const areas = control.panels.map((panel) => ui.area(panel));
  // The point in hand, if any. It is let go when other points take the place of these.
  let chosen = null, among, adder;
  const choose = (index, rows = read()) => [chosen, among] = [index, JSON.stringify(rows)];
  const edit = (rows, index = chosen) => (choose(index, rows), write(rows));
  const place = ({ axes }, [x, y]) => [toData(axes.x, x), toData(axes.y, y)];
  const where = ({ axes }, [x, y]) =>
    [[axes.x, x], [axes.y, y]].map(([table, v]) => v === null ? 0.08 : toShare(table, v));
  const put = (area, at) =>
    edit(read().with(chosen, [...place(area, at), ...read()[chosen].slice(2)]));

  function change(area, rows, index) {
    if (rows.length < fewest || rows.length > most) {
      return ui.say(`${label}: ${fewest} to ${most} points are allowed.`);
    }
    edit(rows, index);
    (area.children[index] ?? adder).focus({ preventScroll: true });
  }
  // The first place on a spiral from `from` that is clear of all points, or else the clearest.
  function vacancy(area, from) {
    const taken = read().map((row) => where(area, row));
    const spiral = Array.from(
      { length: 400 },
      (_, i) =>
        [Math.cos, Math.sin].map((wave, k) =>
          clamp(from[k] + 0.04 * Math.sqrt(i) * wave(2.4 * (i - 1)), 0, 1)
        ),
    );
    const room = ([x, y]) => Math.min(0.039, ...taken.map(([u, v]) => Math.hypot(x - u, y - v)));
    return spiral.reduce((best, at) => room(at) > room(best) ? at : best);
  }
  const add = (area, at) => {
    const row = [...place(area, at), ...(kind ? [kind.selectedIndex] : [])];
    change(area, [...read(), row], read().length);
  };
  function remove(area) {
    if (chosen === null) return ui.say("First click the point to remove.");
    change(area, read().filter((_, i) => i !== chosen), Math.max(chosen - 1, 0));
  }

  function press(area, event) {
    const rows = read(), [x, y] = where(area, rows[chosen]), arrow = ARROWS[event.key];
    const step = event.shiftKey ? 0.05 : 0.01, turn = { n: 1, p: -1 }[event.key];
    if (arrow && nudge) nudge(arrow);
    else if (arrow) put(area, [x + step * arrow[0], y + step * arrow[1]]);
    else if (turn) change(area, rows, (chosen + turn + rows.length) % rows.length);
    else if (fewest === most && event.key !== "c") return;
    else if (event.key === "Enter" && !event.shiftKey) add(area, vacancy(area, [x, y]));
    else if (/^(Delete|Backspace)$/.test(event.key)) remove(area);
    else if (event.key === "c" && kind) {
      edit(rows.with(chosen, rows[chosen].with(2, (rows[chosen][2] + 1) % classes.length)));
    } else return;
    event.preventDefault();
  }

  function marker(area, index) {
    const mark = make(area, "button", "bnn-marker", { type: "button" });
    mark.onfocus = () => (choose(index), ui.set({}));
    mark.onkeydown = (event) => (choose(index), press(area, event));
    mark.ondblclick = () => fewest < most && remove(area);
    onDrag(mark, ui, (down) => {
      choose(index);
      const from = where(area, read()[index]), grip = shares(down, area);
      return (event) => {
        choose(index);
        put(area, shares(event, area).map((s, k) => from[k] + s - grip[k]));
      };
    });
  }

  if (fewest < most) {
    for (const area of areas) {
      area.classList.add("bnn-open");
      area.classList.toggle("bnn-final", control.final);
      area.onclick = (event) => event.target === area && add(area, shares(event, area));
    }
    adder = ui.button("Add a point", () => add(areas[0], vacancy(areas[0], [0.5, 0.5])));
    ui.button("Remove it", () => remove(areas[0]));
    if (!fewest) ui.button("Clear", () => write([]));
  }
  if (control.final) ui.hint("Click to add a point.");
  ui.hint(fewest < most ? "Drag a point. Click to add; double-click to remove." : "Drag a ring.");
  return () => {
    const rows = read();
    if (among !== JSON.stringify(rows) || !rows.length) chosen = null;
    for (const area of areas.filter((area) => area.axes)) {
      while (area.children.length > rows.length) area.lastChild.remove();
      while (area.children.length < rows.length) marker(area, area.children.length);
      area.classList.toggle("bnn-crowd", rows.length > 15);
      area.hidden = control.names.every(ui.isIdle);
      rows.forEach((row, i) => {
        const mark = area.children[i], [x, y] = where(area, row).map((s) => clamp(s, 0, 1));
        Object.assign(mark.style, { left: `${100 * x}%`, bottom: `${100 * y}%` });
        mark.classList.toggle("bnn-chosen", i === chosen && fewest < most);
        refresh(mark, {
          tabIndex: i === (chosen ?? 0) && area === areas[0] ? 0 : -1,
          ariaLabel: `${label} ${i + 1} of ${rows.length}: ${row.join(", ")}`,
        });
      });
    }
  };
}

function points(control, ui) {
  const { name } = control, read = () => ui.values[name] ?? ui.frame.points?.[name] ?? [];
  return markers({ ...control, names: [name] }, ui, read, (rows) => ui.move({ [name]: rows }));
}

// One marker for the sliders that lie along a panel's two axes.
function handleOf(sliders, ui) {
  const pair = ["x", "y"].map((axis) => sliders.find((control) => control.handle === axis));
  const move = (value) =>
    ui.move(Object.fromEntries(pair.flatMap((c, k) => c ? [[c.name, value(c, k)]] : [])));
  const index = (c) => c.stops.indexOf(nearest(c.stops, ui.values[c.name]));
  return markers(
    {
      label: sliders.map((c) => c.label).join(" and "),
      names: sliders.map((c) => c.name),
      panels: [sliders[0].panel],
    },
    ui,
    () => [pair.map((c) => c ? ui.values[c.name] : null)],
    ([row]) => move((c, k) => nearest(c.stops, row[k])),
    (arrow) => move((c, k) => c.stops[clamp(index(c) + arrow[k], 0, c.stops.length - 1)]),
  );
}

function pad({ name, label, size, panels }, ui) {
  const area = ui.area(panels[0]), sized = { width: size, height: size };
  const canvas = make(area, "canvas", "bnn-pad", { ...sized, tabIndex: 0, ariaLabel: label });
  const pen = make(area, "div", "bnn-pen"), context = canvas.getContext("2d");
  let at = [0.5, 0.5], down = false;

  function stroke(to) {
    const [[x0, y0], [x1, y1]] = [at, to].map(([x, y]) => [x * size - 0.5, (1 - y) * size - 0.5]);
    const dx = x1 - x0, dy = y1 - y0, radius = Math.max(size / 16, 1);
    const ink = (old, x, y) => {
      const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0, 1);
      const distance = Math.hypot(x - x0 - along * dx, y - y0 - along * dy);
      return Math.max(old, Math.round(100 * clamp(radius - distance, 0, 1)) / 100);
    };
    at = to;
    ui.move({ [name]: ui.values[name].map((row, y) => row.map((old, x) => ink(old, x, y))) });
  }
  onDrag(canvas, ui, (event) => {
    stroke(at = shares(event, area));
    return (event) => stroke(shares(event, area));
  });
  canvas.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (!arrow && event.key !== " ") return;
    event.preventDefault();
    if (!arrow) down = pen.classList.toggle("bnn-down");
    const to = at.map((share, k) => clamp(share + (arrow?.[k] ?? 0) / size, 0, 1));
    if (down) stroke(to);
    at = to;
    pen.style.cssText = `left: ${100 * at[0]}%; bottom: ${100 * at[1]}%`;
  };
  ui.button("Clear", () => ui.move({ [name]: ui.values[name].map((row) => row.map(() => 0)) }));
  ui.hint("Draw on the pad. By keyboard: arrows move the pen, and Space lowers or lifts it.");
  return () => { // only the ink that the picture does not show yet
    const pixels = context.createImageData(size, size), shown = ui.frame.values?.[name].flat();
    ui.values[name].flat().forEach((ink, i) => {
      pixels.data.set([230, 159, 0, 255 * (ink - (shown?.[i] ?? ink))], 4 * i);
    });
    context.putImageData(pixels, 0, 0);
  };
}

const external = () => () => {}; // ipywidgets shows it
const KINDS = { slider, choice, toggle, resample, points, pad, external };

// `source` hears `move(changes)`, the `release()` that ends a drag, and `reach(name)`.
export function mount(parent, spec, source) {
  const root = make(parent, "div", "bnn-explorer"), body = make(root, "fieldset", "");
  const stage = make(body, "div", "bnn-stage"), grid = make(body, "div", "bnn-controls");
  const image = make(stage, "img", "bnn-picture", { alt: "The picture", draggable: false });
  const footer = make(body, "div", "bnn-footer"), buttons = make(footer, "span", "bnn-buttons");
  const status = make(footer, "span", "bnn-status", { role: "status" });
  // The picture has these words as pixels. Here they are for a screen reader.
  const spoken = make(stage, "p", "bnn-spoken", { ariaLive: "polite" });
  const error = make(root, "div", "bnn-error", { role: "alert", hidden: true });
  const defaults = Object.fromEntries(spec.controls.map((c) => [c.name, c.value]));
  const areas = [], rows = new Map(), closing = new AbortController();
  // What Undo takes back: points, pads, and the controls that would replace the points.
  const hands = spec.controls.filter((c) => c.kind === "pad" || c.fewest < c.most), past = [];
  const handiwork = (values) => JSON.stringify(hands.map((c) => values[c.name]));
  const counted = (name) => ui.values[hands.find((c) => c.count === name)?.name];
  const digits = spec.controls.flatMap((c) => c.kind === "slider" ? c.texts : []);
  root.style.cssText = `max-width: ${spec.width}px; --bnn-shape: ${spec.width} / ${spec.height};
    --bnn-digits: ${Math.max(0, ...digits.map((text) => text.length))}`;

  const ui = {
    root,
    image,
    values: { ...defaults },
    frame: {},
    release: () => source.release?.(),
    reach: (name) => source.reach?.(name),
    close: () => closing.abort(),
    hint: (text) => status.dataset.hint ??= text,
    button: (textContent, onclick) => make(buttons, "button", "", { textContent, onclick }),
    inUse: (name) => counted(name)?.length ?? ui.values[name],
    isIdle: (name) => Boolean(ui.frame.idle?.includes(name)) && !counted(name),
    row({ name, label, hidden }) {
      const row = make(grid, "label", "bnn-control", { hidden });
      rows.set(name, row);
      make(row, "span", "bnn-label", { textContent: label });
      return make(row, "span", "bnn-input");
    },
    area: (panel) => areas[areas.length] = make(stage, "div", "bnn-area", { panel }),
    // The changes, and the return to their rule of any points that follow a changed control.
    implied: (changes) => {
      const freed = spec.controls.filter((c) => c.follows?.some((name) => name in changes));
      return { ...Object.fromEntries(freed.map((c) => [c.name, null])), ...changes };
    },
    key: (changes) =>
      JSON.stringify(
        spec.controls.map(({ name }) => (name in changes ? changes : ui.values)[name]),
      ),
    move(changes) {
      const same = ([name, value]) => JSON.stringify(value) === JSON.stringify(ui.inUse(name));
      if (Object.entries(changes).every(same)) ui.set({});
      else go(ui.implied(changes));
    },
    set(values) {
      Object.assign(ui.values, values);
      for (const update of updates) update();
      for (const [name, row] of rows) row.classList.toggle("bnn-idle", ui.isIdle(name));
    },
    show(frame) {
      ui.frame = frame;
      image.src = frame.url;
      refresh(spoken, { textContent: frame.readout ?? "" });
      for (const area of areas.filter((area) => frame.panels?.[area.panel])) {
        area.axes = frame.panels[area.panel];
        const [left, bottom, width, height] = area.axes.box.map((share) => `${100 * share}%`);
        Object.assign(area.style, { left, bottom, width, height });
      }
      ui.say(frame.status);
      ui.set({});
    },
    say(text, problem) {
      refresh(status, { textContent: text ?? "", title: text ?? "" });
      refresh(error, { textContent: problem ?? "", hidden: !problem });
    },
    enable: (on) => body.disabled = !on,
  };

  function go(changes) {
    if (handiwork({ ...ui.values, ...changes }) !== handiwork(ui.values) && ui.stroke !== "noted") {
      const names = hands.flatMap((c) => [c.name, ...c.follows ?? []]);
      past.push(Object.fromEntries(names.map((name) => [name, ui.values[name]])));
      past.splice(0, past.length - MOST_UNDONE);
      ui.stroke &&= "noted";
    }
    ui.set(changes);
    source.move(changes);
  }

  function undo() {
    const before = past.pop();
    if (!before) return ui.say("There is nothing to undo.");
    ui.set(before);
    source.move(before);
  }

  const tied = spec.controls.filter((control) => control.handle);
  const updates = [
    ...spec.controls.map((control) => KINDS[control.kind](control, ui)),
    ...[...new Set(tied.map((c) => c.panel))].map((panel) =>
      handleOf(tied.filter((c) => c.panel === panel), ui)
    ),
  ];
  if (hands.length) ui.button("Undo", undo);
  ui.button("Reset", () => go(defaults));
  for (const row of grid.children) row.lastChild.firstChild.ariaLabel = row.firstChild.textContent;
  ui.set({});

  // Keep our keys from JupyterLab's shortcuts, which look first.
  const ours = ({ key, ctrlKey, metaKey, shiftKey }) =>
    OUR_KEYS.test(key) && !ctrlKey && !metaKey && !(shiftKey && key === "Enter");
  const screen = (event) => root.toggleAttribute("data-lm-suppress-shortcuts", ours(event));
  globalThis.addEventListener("keydown", screen, { capture: true, signal: closing.signal });
  root.onkeydown = (event) => {
    if (ours(event)) event.stopPropagation();
  };
  return ui;
}

// The stops worth drawing ahead: those of the reached slider first; near before far, coarse before fine.
function toPrefetch(spec, ui, reached) {
  const found = spec.controls.filter((c) => c.ahead && !c.hidden).flatMap(({ name, stops }) => {
    const here = stops.indexOf(nearest(stops, ui.values[name]));
    return stops.map((stop, i) => {
      const far = gap(i, here), fineness = far < 3 ? 0 : [1, 4, 3, 4, 2, 4, 3, 4][far % 8];
      return [(name === reached ? 0 : 1e6) + 1e4 * fineness + far, ui.implied({ [name]: stop })];
    });
  });
  return found.sort((a, b) => a[0] - b[0]).slice(0, MOST_PREFETCHED).map(([, changes]) => changes);
}

// A data URL loads at once. A Blob goes to another process and back, which takes milliseconds.
function frameOf(about, { buffer, byteOffset, byteLength }) {
  const bytes = new Uint8Array(buffer, byteOffset, byteLength);
  const text = bytes.toBase64?.() ??
    btoa(Array.from(bytes, (b) => String.fromCharCode(b)).join(""));
  return { ...about, url: `data:image/jpeg;base64,${text}` };
}

function render({ model, el }) {
  const spec = model.get("spec"), me = Math.random().toString(36).slice(2), kept = new Map();
  // Moves are counted: made here, told to the kernel, heard by it, and on the screen.
  let moves = 0, told = 0, heard = 0, shown = 0, untold = {}, patience, prefetching;
  let epoch = 0, reached = null, inView = false, resting = false, awake = true;
  const ui = mount(el, spec, {
    move(changes) {
      if (spec.controls.some((c) => c.restarts && c.name in changes)) forget(0);
      const frame = kept.get(ui.key({}));
      moves++;
      resting = false;
      Object.assign(untold, changes);
      if (frame) show(frame, moves);
      if (heard === told) tell();
    },
    release: tell,
    reach(name) {
      if (name !== reached) plan(reached = name);
    },
  });

  function tell() {
    if (told === moves) return;
    model.send({ view: me, move: told = moves, changes: untold, drawn: shown === moves });
    untold = {};
    patience ??= setTimeout(() => ui.say(SILENCE), 4000);
  }

  function plan() {
    if (!resting || !awake) return;
    const wanted = inView ? toPrefetch(spec, ui, reached).filter((w) => !kept.has(ui.key(w))) : [];
    if (wanted.length || prefetching) model.send({ values: ui.values, prefetch: wanted });
    prefetching = wanted.length > 0; // A view that wants none leaves another view's list alone.
  }

  function show(frame, move) {
    shown = move;
    ui.show(frame);
  }

  function forget(room) {
    let bytes = [...kept.values()].reduce((sum, frame) => sum + frame.url.length, 0);
    for (const [key, frame] of kept) {
      if (bytes <= room) break;
      bytes -= frame.url.length;
      kept.delete(key);
    }
  }

  // A cell may change what the explorer computes, so each one that runs begins a new epoch.
  function current(itsEpoch) {
    if (itsEpoch > epoch) forget(0);
    epoch = Math.max(epoch, itsEpoch);
    return itsEpoch === epoch;
  }

  function hear() {
    const about = model.get("about");
    current(about.epoch);
    ui.enable(awake = true);
    patience = clearTimeout(patience);
    heard = about.heard[me] ?? 0;
    if (heard === told) tell(); // first, so that the kernel works while this picture is shown
    if (heard === moves) ui.set(about.values);
    if (heard >= shown) {
      const fresh = about.serial !== ui.frame.serial && (about.fresh || !ui.frame.url);
      if (fresh) show(frameOf(about, model.get("picture")), heard);
      ui.say(about.status || (about.fresh ? "" : ui.frame.status), about.error);
    }
    resting = about.resting && heard === moves;
    plan();
  }

  function keep(about, [bytes]) {
    const key = ui.key(about.values);
    if (!current(about.epoch) || !inView || kept.has(key)) return;
    kept.set(key, frameOf(about, bytes));
    forget(KEPT_BYTES);
  }

  // ipywidgets says this when the kernel restarts. Any later news shows that it lives after all.
  model.on("comm_live_update", () => {
    clearTimeout(patience);
    ui.enable(awake = false);
    ui.say("The kernel has stopped. Run the cells above, and then this one.");
  });
  const lookout = new IntersectionObserver((entries) => {
    inView = entries.at(-1).isIntersecting;
    if (!inView) forget(0);
    plan();
  });
  lookout.observe(ui.root);
  el.classList.add("bnn-host");
  model.on("change:about", hear);
  model.on("msg:custom", keep);
  hear();
  return () => {
    clearTimeout(patience);
    lookout.disconnect();
    forget(0);
    ui.close();
  };
}

export default { render };
