"""Finding a lab's widgets, by the classes that lab.css knows them by."""

import html

QUICK = {"backend": "cpu", "iterations": 2}


def find_all(lab, name):
    def walk(widget):
        yield widget
        for child in getattr(widget, "children", ()):
            yield from walk(child)

    return [widget for widget in walk(lab._widget) if f"lab-{name}" in widget._dom_classes]


def find(lab, name):
    return find_all(lab, name)[0]


def text(lab, name):
    return html.unescape(find(lab, name).value)


def turn_to(lab, tab):
    """Send what the browser sends as a tab is picked."""
    find(lab, "results")._handle_custom_msg({"showing": tab}, [])


def press_enter(lab, name):
    find(lab, name)._handle_custom_msg({"event": "submit"}, [])


def shown_python(lab, **variables):
    """Run what the Python button shows, and give its study."""
    find(lab, "show-python").value = True
    exec(text(lab, "python"), variables)
    return variables["study"]


def is_visible(lab, name):
    return find(lab, name).layout.display != "none"


def try_finding(lab, kind, entry=1, profile=0):
    """Send what the browser sends when a finding's "Try it" is pressed."""
    find(lab, "results")._handle_custom_msg({"entry": entry, "kind": kind, "profile": profile}, [])
