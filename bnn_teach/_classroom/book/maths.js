// Every page of the book: typeset its maths as JupyterLab does, and mark what is too wide to fit.

let start;
const started = new Promise((resolve) => start = resolve);

// A phone shows no scrollbar, so the style sheet adds a line to whatever scrolls.
const lookout = new ResizeObserver((entries) =>
  requestAnimationFrame(() => {
    for (const { target: box } of entries) {
      if (box.classList.toggle("scrolls", box.scrollWidth > box.clientWidth + 1)) box.tabIndex = 0;
      else box.removeAttribute("tabindex");
    }
  })
);

// Open every fold, and return a function that closes them again.
function unfold() {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const fold of folded) fold.open = true;
  return () => folded.forEach((fold) => fold.open = false);
}

// Put each displayed or long formula in a box, which can shrink it or scroll.
function box(parts) {
  const measured = parts.flatMap((part) => [...part.querySelectorAll("mjx-container")]).map((f) => {
    const { minWidth, fontSize } = getComputedStyle(f); // a numbered equation has a least width
    const width = parseFloat(minWidth) || f.firstChild.offsetWidth;
    return [f, width / parseFloat(fontSize)];
  });
  for (const [formula, ems] of measured) {
    if (!formula.hasAttribute("display") && ems < 10) continue;
    const box = Object.assign(document.createElement("span"), { className: "formula" });
    box.classList.toggle("displayed", formula.hasAttribute("display"));
    box.style.setProperty("--ems", ems * MathJax.config.chtml.scale + 0.5);
    formula.replaceWith(box);
    box.append(formula);
    lookout.observe(box);
  }
}

globalThis.typeset = async (parts) => {
  await started;
  const refold = unfold(); // what is hidden cannot be measured
  MathJax.typesetClear();
  for (const part of parts) MathJax.typeset([part]); // given several, it loses their order
  box(parts);
  refold();
};

// Every extension is in MathJax's one file. So \require fetches nothing, and only turns one on.
const required = document.body.textContent.matchAll(/\\require\{(\w+)\}/g);
const packages = { "[-]": ["require", "autoload"], "[+]": [...required].map(([, name]) => name) };

// Outside an environment, JupyterLab's MathJax 4 starts a new line at \\. Version 3 must be told to.
function breakLines({ math: formula }) {
  const outside = formula.math.replace(/\\begin\{.*\\end\{/s, "");
  if (outside.includes("\\\\")) formula.math = `\\displaylines{${formula.math}\n}`;
}

// Unfold and select the word that a search has found, where it first stands in its section.
function reveal(word) {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  texts.currentNode = document.querySelector(":target") ?? document.querySelector(".cell, main");
  while (word && texts.nextNode()) {
    const text = texts.currentNode, at = text.data.indexOf(word);
    if (at < 0) continue;
    for (const fold of document.querySelectorAll("details")) fold.open ||= fold.contains(text);
    getSelection().setBaseAndExtent(text, at, text, at + word.length);
    return text.parentNode.scrollIntoView({ block: "center" });
  }
}

globalThis.MathJax = {
  loader: { load: ["ui/safe"] },
  tex: { inlineMath: [["$", "$"], ["\\(", "\\)"]], packages, macros: { require: ["", 1] } },
  chtml: { matchFontHeight: false, scale: 1.1 },
  options: { enableMenu: false },
  startup: {
    typeset: false,
    async pageReady() {
      MathJax.startup.input[0].preFilters.add(breakLines);
      start();
      // In this order, so that each part has the macros of the page that it quotes.
      const order = ["main > .cell", ".sections", "main > nav:not(.sections), .lectures"];
      await globalThis.typeset(order.flatMap((parts) => [...document.querySelectorAll(parts)]));
      document.querySelectorAll("table, pre").forEach((box) => lookout.observe(box));
      await document.fonts.ready;
      const isFresh = performance.getEntriesByType("navigation")[0]?.type === "navigate";
      if (isFresh) document.querySelector(":target")?.scrollIntoView(); // the maths has moved it
      if (isFresh) reveal(new URLSearchParams(location.search).get("find"));
      document.body.dataset.typeset = "";
    },
  },
};

addEventListener("beforeprint", () => addEventListener("afterprint", unfold(), { once: true }));
