// Loads the ES modules that came in one page or widget, with no server to fetch them from.
//
// Each module's text becomes a blob: URL, and its imports are pointed at the URLs of the others. The browser
// then links and runs the modules as it would any. bundle.py collects them, and appends the call of `start`.

/** `modules` are {name, source, imports}, each after those it imports. `imports` maps a path to an index. */
function createUrls(modules) {
  const urls = [];
  for (const { name, source, imports } of modules) {
    let text = source;
    for (const [path, index] of Object.entries(imports)) {
      text = text.replaceAll(` from "${path}";`, ` from "${urls[index]}";`);
    }
    // The comment names the module in stack traces and in the browser's debugger.
    const blob = new Blob([text, `\n//# sourceURL=trtlab/${name}`], { type: "text/javascript" });
    urls.push(URL.createObjectURL(blob));
  }
  return urls;
}

/** Call the entry module's `start` with the sections, each with its module's `mount`, and return the result. */
export async function start({ modules, entry, sections }) {
  const urls = createUrls(modules);
  try {
    const loadSection = async (section) => {
      const { mount } = await import(urls[section.module]);
      return { ...section, mount };
    };
    const [host, ...loaded] = await Promise.all([import(urls[entry]), ...sections.map(loadSection)]);
    return await host.start(loaded);
  } finally {
    for (const url of urls) URL.revokeObjectURL(url);
  }
}
