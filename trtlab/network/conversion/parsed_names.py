"""The names by which the layers of a parsed network lead back to the model's nodes."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from trtlab.network.graph import all_nodes, name_nodes, parser_name
from trtlab.network.model_file import load_external_data, read_model, write_model
from trtlab.network.tidying import has_repeated_tensors, tidy_model


class ParsedNames(NamedTuple):
    """The parser names at most a few of a node's layers after it, and its results after its outputs."""

    #: The file to parse.
    model: Path
    #: A node's unique name, by the name that the parser gives its layer, and by that of each of its outputs.
    by_layer: dict[str, str]
    by_tensor: dict[str, str]


def parsed_names(source: Path, spare: Path) -> ParsedNames:
    """The model is parsed as it is, unless functions or bodies repeat names. Then a copy goes to `spare`."""
    model = read_model(source, weights=False)
    if model.functions or has_repeated_tensors(model.graph):
        tidy = tidy_model(read_model(source))
        load_external_data(tidy, source)
        write_model(tidy, spare)
        source = spare
        model = read_model(source, weights=False)

    nodes = list(all_nodes(model.graph))
    layer_names = [parser_name(node) for node in nodes]
    counts = Counter(layer_names)
    name_nodes(model.graph)
    by_layer = {name: node.name for name, node in zip(layer_names, nodes, strict=True) if counts[name] == 1}
    # A Constant becomes a layer only where it is read, as a part of the reader.
    by_tensor = {name: node.name for node in nodes if node.op_type != "Constant" for name in node.output}
    return ParsedNames(source, by_layer, by_tensor)
