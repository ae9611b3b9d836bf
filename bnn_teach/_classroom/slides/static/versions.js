// When a notebook is opened, say if an update has left two versions of it, and which one counts.

const VERSION = /(?:\.new(\d*))?\.ipynb$/;
const original = (path) => path.replace(VERSION, "");
const age = (path) => Number(path.match(VERSION)[1]?.replace(/^$/, 1) ?? 0);
const nameOf = (path) => path.split("/").at(-1);

export function announceVersions({ commands, serviceManager, shell }) {
  const told = new WeakSet();
  async function tell() {
    const panel = shell.currentWidget, path = panel?.context?.path;
    if (!VERSION.test(path) || told.has(panel)) return;
    told.add(panel);
    const { content } = await serviceManager.contents.get(path.replace(/\/?[^/]*$/, ""));
    const versions = content.map((file) => file.path)
      .filter((other) => VERSION.test(other) && original(other) === original(path));
    if (versions.length < 2) return;
    const [latest, before] = versions.sort((a, b) => age(b) - age(a));
    const other = path === latest ? before : latest;
    const message = path === latest
      ? `${nameOf(latest)} counts. Copy your work into it from ${nameOf(other)}.`
      : `The course has updated this notebook. Copy your work into ${nameOf(other)}, which counts.`;
    const open = { label: "Open it", commandId: "docmanager:open", args: { path: other } };
    const options = { autoClose: false, actions: [open] };
    commands.execute("apputils:notify", { message, type: "warning", options });
  }
  shell.currentChanged.connect(tell);
  tell();
}
