"""Find each message's body, and the parser for the schema that it names."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.config.mapping import Mapping
from monitor.decode.parsers import Parser, json_parser
from monitor.decode.paths import Shape
from monitor.decode.records import Records
from monitor.errors import InputError


class Run(NamedTuple):
    """Consecutive records that one parser reads."""

    parser: Parser
    bodies: list[bytes | None]


Framing = Callable[[Records], list[Run]]


def framing_for(mapping: Mapping, shape: Shape | None) -> Framing:
    if mapping.format != "json":
        raise InputError(f"`format: {mapping.format}` is not supported")
    parser = json_parser(shape)
    return lambda records: [Run(parser, records.values)]
