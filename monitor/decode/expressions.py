"""JMESPath expressions as functions of a document."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.visitor import Options, TreeInterpreter

from monitor.decode.functions import RecordFunctions
from monitor.decode.paths import getter, plain_path
from monitor.errors import InputError

Finder = Callable[[Any], Any]
Node = dict[str, Any]

_CHAINS = ("subexpression", "index_expression", "pipe")
_EMPTY: tuple[Any, ...] = (None, "", [], {})


def compile_location(location: str, functions: RecordFunctions) -> tuple[Finder, set[str]]:
    """How to find a location's value, and the names of the functions that it calls."""
    if path := plain_path(location):
        return getter(path), set()
    advice = f"""a field with that very name is written '"{location}"'"""
    try:
        tree: Node = jmespath.compile(location).parsed
    except (JMESPathError, RecursionError):
        raise InputError(f"`{location}` is no path or JMESPath expression; {advice}") from None
    calls, nodes = set(), [tree]
    while nodes:
        node = nodes.pop()
        nodes += [child for child in node["children"] if isinstance(child, dict)]
        if node["type"] != "function_expression":
            continue
        name, given = node["value"], len(node["children"])
        if name not in functions.FUNCTION_TABLE:
            raise InputError(f"`{location}` calls the unknown function {name}(); {advice}")
        wanted = functions.FUNCTION_TABLE[name]["signature"]
        if given != len(wanted) and not (0 < len(wanted) < given and wanted[-1].get("variadic")):
            raise InputError(f"in `{location}`, {name}() takes {len(wanted)} argument(s)")
        calls.add(name)
    return _finder(tree, functions), calls


def _finder(node: Node, functions: RecordFunctions) -> Finder:
    """The library's interpreter costs a microsecond a node, so the commonest are closures."""
    kind, value = node["type"], node.get("value")
    if kind == "field" or (kind == "index" and node["value"] >= 0):
        return getter((node["value"],))
    if kind == "literal":
        return lambda _: value
    if kind in ("current", "identity"):
        return lambda document: document
    own = vars(RecordFunctions).get(f"_func_{value}") if kind == "function_expression" else None
    if not (own or kind in _CHAINS or kind == "or_expression"):
        return partial(_interpret, TreeInterpreter(Options(custom_functions=functions)), node)
    children = [_finder(child, functions) for child in node["children"]]
    if own and not children:
        return lambda _: own(functions)
    if own and len(children) == 1:
        (only,) = children
        return lambda document: own(functions, only(document))
    if own:
        return lambda document: own(functions, *[child(document) for child in children])
    return reduce(_chain, children) if kind in _CHAINS else _either(*children)


def _chain(first: Finder, second: Finder) -> Finder:
    return lambda document: second(first(document))


def _either(first: Finder, second: Finder) -> Finder:
    def find(document: Any) -> Any:
        value = first(document)
        return second(document) if not value and (value is False or value in _EMPTY) else value

    return find


def _interpret(interpreter: TreeInterpreter, node: Node, document: Any) -> Any:
    try:
        return interpreter.visit(node, document)
    except JMESPathTypeError:
        # Such as a built-in function given a field that this record lacks.
        return None
