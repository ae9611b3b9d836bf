// Typesets each answer with MathJax, as JupyterLab does. A command that one student defines must
// not change another's maths, so each answer gets a parser of its own.

globalThis.MathJax = {
  loader: { load: ["ui/safe"] },
  tex: { packages: { "[-]": ["require", "autoload", "html", "setoptions", "action"] } },
  options: { enableMenu: false, safeOptions: { allow: { URLs: "none", styles: "none" } } },
  startup: {
    typeset: false,
    async pageReady() {
      const { startup } = MathJax, page = startup.document;
      for (const part of document.querySelectorAll("[data-macros]:has(.tex)")) {
        const [parser] = page.inputJax = startup.getInputJax();
        parser.setAdaptor(page.adaptor);
        parser.setMmlFactory(page.mmlFactory);
        parser.postFilters.add(({ math }) => page.safe.sanitize(math, page));
        page.convert(part.dataset.macros);
        for (const tex of part.querySelectorAll(".tex")) {
          try {
            tex.replaceWith(page.convert(tex.textContent, { display: tex.matches(".block") }));
          } catch (error) {
            tex.title = error.message; // it stays as it was typed
          }
        }
        page.clear();
        page.updateDocument();
        await new Promise((resume) => setTimeout(resume)); // marking can start meanwhile
      }
      document.body.dataset.typeset = "";
    },
  },
};
