"""The functions that users call."""

from trtlab.api.building import build, convert
from trtlab.api.exploring import explore
from trtlab.api.reading import load, parse_trtexec, sample_model, sample_study

__all__ = ["build", "convert", "explore", "load", "parse_trtexec", "sample_model", "sample_study"]
