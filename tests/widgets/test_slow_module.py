"""anywidget drops every message to a widget whose module is slow to load."""

import pytest

from tests.views.browser import launched
from trtlab.views.sections.bundle import widget_script

_ENTRY = """
export async function start() {
  await globalThis.linked;
  return { render: (view) => `drew ${view}` };
}
"""
#: The entry stays blocked until the widget's module has loaded, or has failed to in time.
_LOAD = """
async (script) => {
  let release;
  globalThis.linked = new Promise((resolve) => { release = resolve; });
  const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  const widget = await Promise.race([import(url), new Promise((resolve) => setTimeout(resolve, 20000))]);
  if (!widget) return "it waited for its entry";
  const drawn = widget.default.render("the view");
  release();
  return await drawn;
}
"""


@pytest.mark.browser
def test_a_widgets_module_loads_before_its_parts_have_and_draws_after(tmp_path):
    entry = tmp_path / "entry.js"
    entry.write_text(_ENTRY)
    (tmp_path / "blank.html").write_text("")
    with launched() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "blank.html").as_uri())
        assert page.evaluate(_LOAD, widget_script(entry, [])) == "drew the view"
