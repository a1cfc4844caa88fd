"""The work that is sent to one device: build an engine, check it, and time it by turns with its rivals.

Times are compared only within one contest, so they always come from one device.
"""
