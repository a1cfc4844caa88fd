"""A real kernel, and a front end with no browser: it sees and works the widgets by their own messages."""

import html
import json
import os
import queue
import time
from contextlib import contextmanager, suppress

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from tests.widgets.jupyter import write_kernel_spec

PATIENCE = 180


@contextmanager
def kernel(folder):
    environment = write_kernel_spec(folder / "jupyter") | {"IPYTHONDIR": str(folder / "ipython")}
    specs = KernelSpecManager(kernel_dirs=[str(folder / "jupyter" / "kernels")])
    manager = KernelManager(kernel_name="python3", kernel_spec_manager=specs)
    manager.start_kernel(cwd=str(folder), env=os.environ | environment)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(PATIENCE)
        yield Frontend(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


class Frontend:
    def __init__(self, manager, client):
        self.manager = manager
        self._client = client
        #: The state of each open widget, by its id.
        self.widgets = {}
        #: The latest form of each output that can be updated.
        self.displays = {}
        #: Errors and warnings, which would show under some cell.
        self.problems = []
        self._printed = {}
        self._idle = set()

    def run(self, code):
        """Run a cell, and give what it printed."""
        request = self._client.execute(code)
        self.until(lambda: request in self._idle)
        return self._printed.get(request, "").strip()

    def value(self, expression):
        return json.loads(self.run(f"import json; print(json.dumps({expression}))"))

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert not self.problems, self.problems
            assert time.monotonic() < deadline, [self.text(name) for name in ("state", "error", "log")]
            with suppress(queue.Empty):
                self._receive(self._client.get_iopub_msg(timeout=0.1))

    def state(self, name):
        return self.widgets[self._id(name)]

    def text(self, name):
        return html.unescape(self.state(name)["value"])

    def set(self, name, **state):
        self._send(name, {"method": "update", "state": state, "buffer_paths": []})

    def choose(self, name, label):
        self.set(name, index=self.state(name)["_options_labels"].index(label))

    def click(self, name):
        self.until(lambda: not self.state(name)["disabled"])
        self.request(name, {"event": "click"})

    def request(self, name, content):
        self._send(name, {"method": "custom", "content": content})

    def _id(self, name):
        """The first widget with the class that lab.css knows it by."""
        return next(
            key for key, state in self.widgets.items() if f"lab-{name}" in state.get("_dom_classes", ())
        )

    def _send(self, name, data):
        message = self._client.session.msg("comm_msg", {"comm_id": self._id(name), "data": data})
        self._client.shell_channel.send(message)
        self.until(lambda: message["header"]["msg_id"] in self._idle)

    def _receive(self, message):
        kind = message["msg_type"]
        content = message["content"]
        parent = message["parent_header"].get("msg_id")
        if kind == "status" and content["execution_state"] == "idle":
            self._idle.add(parent)
        elif kind in ("comm_open", "comm_msg") and "state" in content["data"]:
            data = content["data"]
            buffers = zip(data.get("buffer_paths", ()), message["buffers"], strict=True)
            state = data["state"] | {path[0]: bytes(buffer) for path, buffer in buffers}
            self.widgets.setdefault(content["comm_id"], {}).update(state)
        elif kind == "comm_close":
            self.widgets.pop(content["comm_id"], None)
        elif kind in ("display_data", "update_display_data") and content.get("transient"):
            self.displays[content["transient"]["display_id"]] = content["data"]
        elif kind == "stream" and content["name"] == "stdout":
            self._printed[parent] = self._printed.get(parent, "") + content["text"]
        elif kind == "error":
            self.problems.append("\n".join(content["traceback"]))
        elif kind == "stream" and ("Traceback" in content["text"] or "TrtlabWarning" in content["text"]):
            self.problems.append(content["text"])
