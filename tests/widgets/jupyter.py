"""A real Jupyter server on 127.0.0.1, and a notebook of it in Chromium. The scripts use these too."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat

PATIENCE_MS = 120_000
_KERNEL_IS_IDLE = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
_SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
}


def write_kernel_spec(folder):
    """A "python3" kernel that is this interpreter, whatever else is installed. Gives its environment."""
    spec = Path(folder, "kernels", "python3")
    spec.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (spec / "kernel.json").write_text(
        json.dumps({"argv": command, "display_name": "Python 3", "language": "python"})
    )
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"JUPYTER_PATH": str(folder), "PYTHONPATH": os.pathsep.join(paths)}


def _listening_port(runtime):
    """None until the server takes connections. It logs that it runs, then writes its file, and binds last."""
    try:
        port = json.loads(next(runtime.glob("jpserver-*.json")).read_text())["port"]
        socket.create_connection(("127.0.0.1", port), timeout=5).close()
    except (StopIteration, json.JSONDecodeError, OSError):
        return None
    return port


@contextmanager
def jupyter_server(folder):
    """Serves `folder`/work to both JupyterLab and Notebook 7, with none of the user's own settings."""
    home = Path(folder, "jupyter")
    root = Path(folder, "work")
    token = secrets.token_hex(16)
    root.mkdir(parents=True, exist_ok=True)
    for plugin, values in _SETTINGS.items():
        file = home / "settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    environment = write_kernel_spec(home) | {
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        "IPYTHONDIR": str(home / "ipython"),
    }
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (home / "server.log").open("w") as log:
        process = subprocess.Popen(command, cwd=root, env=os.environ | environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while (port := _listening_port(home / "runtime")) is None:
            assert process.poll() is None and time.monotonic() < deadline, (home / "server.log").read_text()
            time.sleep(0.1)
        yield Server(f"http://127.0.0.1:{port}", token, root)
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


class Server:
    def __init__(self, url, token, root):
        self.url = url
        self.token = token
        self.root = root


class Notebook:
    """A new notebook with these cells, open in a page of its own, with its kernel ready."""

    def __init__(self, browser, server, cells, app="lab", **page_options):
        self.path = server.root / f"notebook-{secrets.token_hex(3)}.ipynb"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = [nbformat.v4.new_code_cell(source) for source in cells]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.path)
        self.page = page = browser.new_page(**{"viewport": {"width": 1300, "height": 1300}} | page_options)
        page.set_default_timeout(PATIENCE_MS)
        self.requests = []
        self.errors = []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("dialog", lambda dialog: (self.errors.append(dialog.message), dialog.accept()))
        route = f"lab/workspaces/{self.path.stem}/tree" if app == "lab" else "notebooks"
        page.goto(f"{server.url}/{route}/{self.path.name}?token={server.token}")
        page.wait_for_function(_KERNEL_IS_IDLE)
        if app == "lab":
            page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        # What Jupyter logs as it starts is its own affair.
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on(
            "console",
            lambda line: line.type == "error" and self.errors.append(f"{line.text} {line.location}"),
        )
        self.lab = page.locator(".lab-root")

    def run(self, index):
        """Run a cell to its end, and give its output area."""
        self.page.evaluate(
            "index => { jupyterapp.shell.currentWidget.content.activeCellIndex = index }", index
        )
        self.command("notebook:run-cell")
        return self.page.locator(".jp-CodeCell").nth(index).locator(".jp-OutputArea")

    def command(self, name, **arguments):
        script = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => null)"
        self.page.evaluate(script, [name, arguments])

    def reload(self):
        """Load the page again. The kernel lives on."""
        errors = list(self.errors)
        self.page.reload()
        self.page.wait_for_function(_KERNEL_IS_IDLE)
        self.lab.get_by_role("tablist").wait_for()
        self.errors[:] = errors

    def theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {name}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def tab(self, name):
        self.lab.get_by_role("tab", name=name).click()
        if name == "Build":
            return self.lab.locator(".lab-build-tab")
        return self.lab.get_by_role("tabpanel", name=name)

    def press(self, name):
        self.lab.get_by_role("button", name=name, exact=True).click()

    def close(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.close()
