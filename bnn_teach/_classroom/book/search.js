// The search, on the contents page. Every page's search box leads here, as index.html?q=words.
// The index has a list for each page, of sections: [id, heading, text]. See search.py.

const MOST = 30, BEFORE = 8, AFTER = 24; // results; and words round the first match
const WORD = /(?:\\\(.*?\\\)|\S)+/g; // a formula is never cut
const $ = (selector) => document.querySelector(selector);
const box = $("[name=q]"), results = $(".results"), count = $(".count"), contents = $(".lectures");

// Without capitals, accents or punctuation, and with a space before each word.
const plain = (text) =>
  " " + text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ")
    .replace(/\p{sc=Han}|\p{sc=Hiragana}|\p{sc=Katakana}/gu, " $&").replace(/ +/g, " ").trim();

const sections = JSON.parse($("[data-index]").textContent).flatMap((rows, page) =>
  rows.map(([id, heading, text]) => {
    const entry = contents.children[page];
    return { entry, id, heading, text, inHeading: plain(heading), inText: plain(text) };
  })
);

// Every word must begin a word of the section. A heading counts most, and then the whole phrase.
function score({ inHeading, inText }, words) {
  const times = (word) => 20 * inHeading.includes(word) + inText.split(word).length - 1;
  if (!words.every(times)) return 0;
  return words.reduce(
    (sum, w) => sum + Math.log1p(times(w)),
    2 * Math.log1p(times(words.join(""))),
  );
}

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function show({ entry, id, heading, text }, words) {
  const item = add(results, "li"), page = entry.querySelector("a");
  item.append(entry.querySelector(".macros").cloneNode(true));
  const all = text.match(WORD) ?? [], matches = (one) => words.some((w) => plain(one).includes(w));
  const phrase = (_, i) => plain(all.slice(i, i + words.length).join(" ")).includes(words.join(""));
  const first = [phrase, matches].map((test) => all.findIndex(test)).find((i) => i >= 0) ?? 0;
  const isHeading = words.every((word) => plain(heading).includes(word));
  const find = isHeading ? "" : all[first]?.match(/[\p{L}\p{N}_]+/gu)?.find(matches) ?? "";
  const query = find && `?${new URLSearchParams({ find })}`;
  const href = `${page.getAttribute("href")}${query}#${encodeURIComponent(id)}`;
  add(item, "a", { href, textContent: heading || page.dataset.title });
  add(item, "small", { textContent: page.dataset.title });
  const from = Math.max(first - BEFORE, 0), to = first + AFTER;
  const quote = add(item, "p", { textContent: from ? "… " : "" });
  for (const word of all.slice(from, to)) {
    add(quote, matches(word) ? "mark" : "span", { textContent: word }).after(" ");
  }
  if (to < all.length) quote.append("…");
}

function search() {
  const words = plain(box.value).match(/ \S+/g) ?? [];
  const scored = words.length ? sections.map((section) => [score(section, words), section]) : [];
  const found = scored.filter(([points]) => points).sort((a, b) => b[0] - a[0]);
  results.replaceChildren();
  for (const [, section] of found.slice(0, MOST)) show(section, words);
  const said = ["No section has", "1 section has"][found.length] ?? `${found.length} sections have`;
  const rest = found.length > MOST ? ` Here are the best ${MOST}.` : "";
  count.textContent = words.length ? `${said} “${box.value.trim()}”.${rest}` : "";
  contents.hidden = found.length > 0;
  globalThis.typeset([results]);
}

let pause;
box.oninput = () => {
  clearTimeout(pause);
  pause = setTimeout(() => {
    history.replaceState(null, "", `?${new URLSearchParams({ q: box.value })}`); // for Back
    search();
  }, 150);
};
box.value = new URLSearchParams(location.search).get("q") ?? "";
search();
results.querySelector("a")?.focus();
