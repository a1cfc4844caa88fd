"""Small PyTorch modules, and their export. Importing this skips the test's file where PyTorch is missing."""

import pytest

from trtlab.capture.exporting import export_job, with_inputs
from trtlab.capture.shared.events import Listener

REASON = "needs PyTorch: run `TRTLAB_EXTRAS=zoo scripts/test`"
torch = pytest.importorskip("torch", reason=REASON)
pytest.importorskip("onnxscript", reason=REASON)
nn = torch.nn

TOKEN_PROFILE = {"ids": ((1, 1), (2, 8), (4, 16))}


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x):
        hidden = self.up(self.norm(x)).relu()
        return x + self.dropout(self.down(hidden))


class Tagger(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.embedding = nn.Embedding(50, width)
        self.positions = nn.Parameter(torch.randn(20, width))
        self.blocks = nn.Sequential(Block(width), Block(width))
        self.norm = nn.BatchNorm1d(width)

    def forward(self, ids, mask, labels=None):
        assert labels is None
        x = self.embedding(ids) + self.positions[: ids.shape[1]]
        x = self.blocks(x) * mask[..., None]
        return {"tokens": x, "pooled": self.norm(x.mean(1))}


class Apply(nn.Module):
    """A linear layer, and then a function."""

    def __init__(self, function):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.function = function

    def forward(self, x):
        return self.function(self.linear(x))


def tokens(batch=1, length=5):
    return {"ids": torch.randint(0, 50, (batch, length)), "mask": torch.ones(batch, length, dtype=torch.long)}


def export(module, profiles, inputs, folder, **arguments):
    folder.mkdir(exist_ok=True)
    return export_job(with_inputs(module, inputs), {"profiles": profiles, **arguments}, folder, Listener())


def line_of(code):
    """The label of the line in this file that holds some code."""
    with open(__file__) as file:  # noqa: PTH123
        number = next(number for number, text in enumerate(file, 1) if code in text)
    return f"torch_modules.py:{number}"
