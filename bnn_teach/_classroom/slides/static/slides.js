// A JupyterLab extension that shows the open notebook as slides. It only hides cells, so the
// kernel, the widgets and the editors are the notebook's own, and nothing need be saved first.
(() => {
  const style = new URL("slides.css", document.currentScript.src);
  const SMALLEST = 80; // per cent of the full size; what is still too tall scrolls
  const FORWARD = /^( |PageDown|ArrowRight|ArrowDown)$/, BACK = /^(PageUp|ArrowLeft|ArrowUp)$/;
  const CONTROLS = "a, button, canvas, input, select, summary, [role=slider]";
  const WIDE = ".cm-scroller, .jp-RenderedMarkdown, .jp-RenderedHTML, mjx-container[display]";
  const places = new WeakMap(); // the slide on which each notebook's last show ended

  const kindOf = (cell) => cell.model.getMetadata("slideshow")?.slide_type;
  const isText = (cell) => cell.model.type === "markdown";
  const isFold = (cell) => isText(cell) && /^\s*<details/i.test(cell.model.sharedModel.getSource());
  const isPicture = (cell) =>
    cell.model.outputs?.toJSON().some((output) => output.data?.["image/png"]);
  const within = (cells, selector) => cells.flatMap((c) => [...c.node.querySelectorAll(selector)]);
  const foldsOf = (cells) => within(cells.filter(isText), "details");
  const isTyping = () => document.activeElement.matches(":read-write");
  // A clicker sends a place on the keyboard, which holds another letter in many languages.
  const isBlankKey = ({ key, code }) => /^[b.]$/i.test(key) || /^(KeyB|Period)$/.test(code);
  const fillScreen = () => document.documentElement.requestFullscreen?.().catch(() => {});

  // Each slide's cells. A fragment adds to those kept from the slide before. A slide that begins
  // with a fold repeats its question, which is the last text before it.
  function slidesOf(notebook) {
    const slides = [];
    let text;
    for (const cell of notebook.widgets) {
      const kind = kindOf(cell), last = slides.at(-1);
      if (kind === "skip" || kind === "notes") continue;
      if (!last || kind === "slide" || kind === "subslide") {
        slides.push({ cells: [], kept: 0, question: isFold(cell) ? text : undefined });
      } else if (kind === "fragment") {
        slides.push({ ...last, cells: [...last.cells], kept: last.cells.length });
      }
      slides.at(-1).cells.push(cell);
      if (isText(cell) && !isFold(cell)) text = cell;
    }
    return slides;
  }

  // The cell before a subslide, if one is a picture and the other its question or its explanation.
  function companionOf({ cells: [first] }, before) {
    const last = before?.cells.at(-1);
    if (!last || kindOf(first) !== "subslide" || isFold(first)) return;
    const asks = (c) => isText(c) && !isFold(c) && /^>/m.test(c.model.sharedModel.getSource());
    const explains = isText(first) && !asks(first) && isPicture(last);
    if (explains || asks(last) && isPicture(first)) return last;
  }

  // Whether an arrow key would take the cursor out of its editor.
  function isAtEdge({ activeCell: { editor, model } }, { key, target }) {
    const edge = { ArrowUp: 0, ArrowDown: model.sharedModel.getSource().length }[key];
    return target.isContentEditable && edge === editor.getOffsetAt(editor.getCursorPosition());
  }

  // JupyterLab draws the cells that are off the screen only when it has time, or not at all.
  function drawEveryCell(notebook) {
    notebook.notebookConfig = { ...notebook.notebookConfig, windowingMode: "none" };
    notebook.widgets.forEach((cell, index) => {
      cell.dataset.windowedListIndex = index;
      if (cell.isPlaceholder()) notebook.layout.insertWidget(index, cell);
      if (isText(cell)) cell.rendered = true;
    });
  }

  // Make a slide as large as fits with its answers unfolded, so that unfolding moves nothing above.
  // Its companion is shown whole if there is room, or else as a bare question, or else not at all.
  function fit(panel, { cells, companion }) {
    const page = panel.content.outerNode, { scrollTop } = page, wide = within(cells, WIDE);
    const closed = foldsOf(cells).filter((fold) => !fold.open);
    const fits = () =>
      page.scrollHeight <= page.clientHeight &&
      wide.every((e) => e.scrollWidth <= e.clientWidth + 1);
    const shrink = () => {
      for (let size = 100; size >= SMALLEST; size -= 2) {
        panel.node.style.setProperty("--bnn-scale", size / 100);
        if (fits()) return true;
      }
    };
    for (const fold of closed) fold.open = true;
    for (const form of companion ? ["whole", "question", "none"] : ["none"]) {
      companion?.toggleClass("bnn-shown", form !== "none");
      companion?.toggleClass("bnn-question", form === "question");
      if (shrink()) break;
    }
    for (const fold of closed) fold.open = false;
    page.scrollTop = scrollTop;
  }

  function present(app, panel, here, resume) {
    const notebook = panel.content, page = notebook.outerNode, config = notebook.notebookConfig;
    const ending = new AbortController();
    const sizes = new ResizeObserver(() =>
      requestAnimationFrame(() => ending.signal.aborted || fit(panel, slide))
    );
    const endIfHidden = () => panel.isVisible || end(); // closed, or left by a link to another
    const around = [...document.querySelectorAll(".lm-Widget")].filter((element) =>
      element.contains(panel.node.parentElement)
    );
    const bar = panel.node.appendChild(document.createElement("nav"));
    const counter = bar.appendChild(document.createElement("span"));
    let at = 0, slide = { cells: [] }, tabbed = false;

    function leaveCell() {
      tabbed = false;
      notebook.mode = "command";
      panel.node.focus({ preventScroll: true });
    }

    function show(index, unfolded = false) {
      const slides = slidesOf(notebook);
      at = Math.max(Math.min(index, slides.length - 1), 0);
      const { cells, kept, question } = slide = slides[at] ?? slide;
      slide.companion = companionOf(slide, slides[at - 1]);
      for (const cell of notebook.widgets) {
        cell.toggleClass("bnn-shown", cells.includes(cell) || cell === question);
        cell.toggleClass("bnn-question", cell === question);
      }
      for (const fold of foldsOf(cells.slice(kept))) fold.open = unfolded;
      counter.textContent = `${at + 1} / ${slides.length}`;
      fit(panel, slide);
      sizes.disconnect();
      for (const node of [page, ...cells.map((cell) => cell.node)]) sizes.observe(node);
      if (kept && !unfolded) cells[kept].node.scrollIntoView();
      else page.scrollTop = unfolded ? page.scrollHeight : 0;
    }

    function forward() {
      const fold = foldsOf(slide.cells).find((fold) => !fold.open);
      if (fold?.getBoundingClientRect().top < page.clientHeight) {
        fold.open = true;
        fold.scrollIntoView({ block: "nearest" });
      } else if (slide.cells.at(-1)?.node.getBoundingClientRect().bottom > page.clientHeight) {
        page.scrollTop += 0.8 * page.clientHeight;
      } else if (at < slidesOf(notebook).length - 1) show(at + 1);
    }

    function back() {
      const fold = foldsOf(slide.cells.slice(slide.kept)).findLast((fold) => fold.open);
      if (fold?.getBoundingClientRect().top > -1) fold.open = false;
      else if (page.scrollTop >= 1) page.scrollTop -= 0.8 * page.clientHeight;
      else if (at > 0) show(at - 1, true);
    }

    // Go to the selected cell, as after a link to a heading.
    function follow() {
      if (notebook.activeCell?.hasClass("bnn-shown")) return;
      const reaches = ({ cells }) =>
        notebook.widgets.indexOf(cells.at(-1)) >= notebook.activeCellIndex;
      const index = slidesOf(notebook).findIndex(reaches);
      show(index < 0 ? Infinity : index);
    }

    // Whether a key is left to the focus: to a dialog, an editor, or a control reached by Tab.
    function isLeft(event) {
      const { key, target } = event, chord = event.ctrlKey || event.metaKey || event.altKey;
      if (target.closest(".jp-Dialog")) return true;
      if (/^(Page|Escape)/.test(key) || panel.hasClass("bnn-blank")) return false;
      if (isTyping()) return key !== "Enter" || !(chord || event.shiftKey);
      return key === "Tab" || tabbed && target.matches(CONTROLS) && !chord && !isBlankKey(event);
    }

    // Every other key ends here, so neither JupyterLab nor the browser acts on it.
    function press(event) {
      const { key, shiftKey } = event, typing = isTyping();
      if (key === "Tab") tabbed = true;
      if (isLeft(event)) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      if (panel.hasClass("bnn-blank")) return event.repeat || panel.removeClass("bnn-blank");
      if (key === "Escape") return typing ? leaveCell() : end();
      if (key === "Enter" && typing) app.commands.execute("notebook:run-cell");
      else if (FORWARD.test(key)) (shiftKey ? back : forward)();
      else if (BACK.test(key)) back();
      else if (key === "Home") show(0);
      else if (key === "End") show(Infinity);
      else if (isBlankKey(event)) panel.addClass("bnn-blank");
      else return;
      leaveCell();
      if (!document.fullscreenElement) fillScreen();
    }

    function end() {
      ending.abort();
      sizes.disconnect();
      bar.remove();
      notebook.activeCellChanged.disconnect(follow);
      app.shell.layoutModified.disconnect(endIfHidden);
      for (const element of around) element.classList.remove("bnn-around");
      panel.node.classList.remove("bnn-slides", "bnn-blank");
      if (document.fullscreenElement) document.exitFullscreen();
      if (panel.isDisposed) return;
      places.set(panel, at);
      for (const fold of foldsOf(notebook.widgets)) fold.open = false;
      for (const cell of notebook.widgets) cell.removeClass("bnn-shown");
      notebook.notebookConfig = config;
      const first = slide.cells.find((cell) => !cell.isHidden);
      if (first) notebook.activeCellIndex = notebook.widgets.indexOf(first);
      panel.fit();
      requestAnimationFrame(() => {
        first?.node.scrollIntoView();
        // A clicker's start button sends Esc too. Its next key must not reach the notebook.
        if (panel.node.contains(document.activeElement)) document.activeElement.blur();
      });
    }

    const button = (textContent, ariaLabel, onclick) =>
      bar.append(
        Object.assign(document.createElement("button"), { textContent, ariaLabel, onclick }),
      );
    button("‹", "Back", back);
    button("›", "Forward", forward);
    button("×", "End the slides", end);
    drawEveryCell(notebook);
    panel.addClass("bnn-slides");
    for (const element of around) element.classList.add("bnn-around");
    panel.node.tabIndex = -1;
    leaveCell();
    for (const fold of foldsOf(notebook.widgets)) fold.open = false;
    if (here) follow();
    else show(resume && places.get(panel) || 0);

    notebook.activeCellChanged.connect(follow);
    app.shell.layoutModified.connect(endIfHidden);
    const on = (target, type, listener, capture = true) =>
      target.addEventListener(type, listener, { capture, signal: ending.signal });
    on(globalThis, "keydown", press);
    // JupyterLab's shortcuts listen further up, and serve only an editor.
    on(panel.node, "keydown", (event) => {
      if (!event.target.isContentEditable) event.stopPropagation();
    }, false);
    // These would open the next cell's source, a text's source, or a menu that deletes cells.
    on(page, "keydown", (event) => isAtEdge(notebook, event) && event.stopPropagation());
    on(page, "dblclick", (event) => event.stopPropagation(), false);
    on(globalThis, "contextmenu", (event) => event.stopPropagation());
    on(globalThis, "pointerdown", () => {
      tabbed = false;
      panel.removeClass("bnn-blank");
    });
    // The browser takes Esc to leave the full screen. Someone who is typing meant only the editor.
    on(globalThis, "fullscreenchange", () => {
      if (!document.fullscreenElement) (isTyping() ? leaveCell : end)();
    });
    fillScreen(); // refused, the slides fill the window
  }

  function activate(app) {
    const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href: style });
    document.head.append(link);
    import(new URL("versions.js", style)).then((module) => module.announceVersions(app));
    const ready = (panel) => panel?.content?.notebookConfig && !panel.hasClass("bnn-slides");
    app.commands.addCommand("bnn-teach:slides", {
      label: ({ here }) => here ? "Slides from This Cell" : "Slides from the Start",
      caption: "Show this notebook as slides",
      execute({ here }) {
        if (ready(app.shell.currentWidget)) present(app, app.shell.currentWidget, here);
      },
    });
    // A clicker's start button sends F5 or Shift+F5, which would reload the page.
    addEventListener("keydown", (event) => {
      if (event.key !== "F5" || event.ctrlKey || event.metaKey) return;
      const panel = app.shell.currentWidget;
      if (ready(panel) && panel.content.widgets.some(kindOf)) present(app, panel, false, true);
      if (panel?.hasClass("bnn-slides")) event.preventDefault();
    }, { capture: true });
  }

  // What JupyterLab asks of any prebuilt extension. This one shares no code, so it needs no build.
  const plugin = { id: "bnn-teach:slides", autoStart: true, activate };
  (globalThis._JUPYTERLAB ??= {})["bnn-teach"] = {
    init() {},
    get: () => Promise.resolve(() => ({ __esModule: true, default: plugin })),
  };
})();
