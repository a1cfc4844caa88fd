"""One code path for `tensorrt` 8.6, 10 and 11 and for `tensorrt_rtx`.

Variables are named for their TensorRT class (`engine`, `context`, `config`, ...). That is how
tests/capture/worker/tensorrt/test_binding_names.py finds each name that is called, to check it against
every release.
"""
