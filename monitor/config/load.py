"""Read a config file, and explain its faults by line and key."""

import difflib
import os
import re
import typing
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode

from monitor.config.root import Config
from monitor.errors import InputError

Location = tuple[str | int, ...]

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
_REFERENCE = re.compile(r"\$(\$?)\{([^}]*)\}")
# A line that may hold a secret is never echoed.
_SENSITIVE = re.compile(r"pass|token|secret|key|jaas|://\S*@", re.IGNORECASE)
_INVISIBLE = {
    "\t": "Indent with spaces, not tabs",
    "\xa0": "This line or the one above has a no-break space; type a plain one",
}
_CREDENTIAL = re.compile(r"(password|token|secret|username|client_id)$")


def load_config(path: Path, absent_secrets: list[str] | None = None) -> Config:
    """With `absent_secrets`, a credential that cannot be had is noted there and is no fault."""
    return parse_config(_read_text(path), path, absent_secrets)


def read_yaml(path: Path) -> dict[str, Any]:
    """A file's keys and values, unchecked and with references left as they are."""
    return dict(_Document(_read_text(path), path, None).root)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: a config file may hold at most 1 MiB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the config is not UTF-8 text; save it as UTF-8") from None


def parse_config(
    text: str, path: Path = Path("config.yaml"), absent_secrets: list[str] | None = None
) -> Config:
    """`${NAME}` in a value is an environment variable, and `${file:PATH}` a file's content."""
    document = _Document(text, path, absent_secrets)
    try:
        return Config.model_validate(document.expanded(), context={"folder": path.parent})
    except ValidationError as error:
        faults = error.errors()
        # A list whose only item is faulty is also reported as too short.
        causes = [fault for fault in faults if fault["type"] != "too_short"] or faults
        messages = (document.explain(fault["loc"], _describe(fault)) for fault in causes)
        raise InputError("\n".join(dict.fromkeys(messages))) from None


class _AsWritten(RoundTripConstructor):
    """YAML would turn the model `1.10` into 1.1 and the password `007` into 7. Such values stay
    text, and each key's own type decides what they mean."""

    def number(self, node: ScalarNode) -> Any:
        with suppress(ValueError):
            number = (int if str(node.tag).endswith("int") else float)(node.value)
            if str(number) == node.value:
                return number
        return node.value


for _tag in ("int", "float", "timestamp"):
    _AsWritten.add_constructor(f"tag:yaml.org,2002:{_tag}", _AsWritten.number)


class _Document:
    def __init__(self, text: str, path: Path, absent_secrets: list[str] | None) -> None:
        self._path = path
        self._absent_secrets = absent_secrets
        self._lines = text.splitlines()
        self._values = 0
        yaml = YAML()
        yaml.Constructor = _AsWritten
        try:
            self.root: Any = yaml.load(text)
        except MarkedYAMLError as error:
            # The parser quotes both values of a repeated key, and they may be secrets.
            problem = str(error.problem).split(" with value ")[0]
            line = error.problem_mark.line
            nearby = "".join(self._lines[max(line - 1, 0) : line + 1])
            hints = "".join(f". {hint}" for mark, hint in _INVISIBLE.items() if mark in nearby)
            raise InputError(self._at(line, f"bad YAML: {problem}{hints}")) from None
        except (YAMLError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: bad YAML: {error}") from None
        if not isinstance(self.root, dict):
            raise InputError(f"{path}: expected YAML keys and values, with at least `tasks`")

    def expanded(self) -> Any:
        return self._expand(self.root, ())

    def explain(self, location: Location, message: str) -> str:
        node, line, keys = self.root, 0, ""
        for step in location:
            if isinstance(node, dict) and step in node:
                # A key merged in from an anchor has no line of its own.
                line = (node.lc.data or {}).get(step, [line])[0]  # type: ignore[attr-defined]
                node, keys = node[step], f"{keys}.{step}"
            elif isinstance(node, list) and isinstance(step, int):
                line = node.lc.item(step)[0]  # type: ignore[attr-defined]
                node, keys = node[step], f"{keys}[{step}]"
        return self._at(line, f"{keys[1:]}: {message}" if keys else message)

    def _at(self, line: int, message: str) -> str:
        text = self._lines[line].strip()[:200] if line < len(self._lines) else ""
        shown = f"\n    {line + 1} | {text}" if text and not _SENSITIVE.search(text) else ""
        return f"{self._path}:{line + 1}: {message}{shown}"

    def _expand(self, node: Any, location: Location) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(location) > 32:
            raise InputError(f"{self._path}: the config is too large or too deeply nested")
        if isinstance(node, dict):
            return {key: self._expand(value, (*location, key)) for key, value in node.items()}
        if isinstance(node, list):
            return [self._expand(value, (*location, index)) for index, value in enumerate(node)]
        if isinstance(node, str):
            return _REFERENCE.sub(lambda match: self._resolve(match, location), node)
        return node

    def _resolve(self, match: re.Match[str], location: Location) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        if name.startswith("file:"):
            file = self._path.parent / name.removeprefix("file:")
            try:
                return file.read_text(encoding="utf-8").rstrip("\r\n")
            except (OSError, UnicodeDecodeError) as error:
                problem = f"cannot read {file}: {getattr(error, 'strerror', 'not UTF-8 text')}"
        elif name in os.environ:
            return os.environ[name]
        else:
            problem = f"the environment variable {name} is not set"
        if self._absent_secrets is not None and _CREDENTIAL.search(str(location[-1])):
            self._absent_secrets.append(f"{'.'.join(map(str, location))}: {problem}")
            return "stand-in-for-a-secret"
        raise InputError(self.explain(location, problem))


def _describe(fault: ErrorDetails) -> str:
    *parent, key = fault["loc"] or ("",)
    fields = _fields_at(tuple(parent))
    match fault["type"]:
        case "extra_forbidden":
            close = difflib.get_close_matches(str(key).lower(), fields, n=1)
            hint = f"; did you mean `{close[0]}`?" if close else "."
            return f"unknown key{hint} Valid keys: {', '.join(fields)}"
        case "missing":
            return f"`{key}` is required. {fields.get(str(key), '')}".strip()
        case "path_type" | "string_type" if fault["input"] is None:
            return "it has no value; give one, or remove the line"
        case "path_type":
            return "expected a path"
        case "model_type":
            return f"expected keys and values. Valid keys: {', '.join(_fields_at(fault['loc']))}"
    return fault["msg"].removeprefix("Value error, ").replace("Input should be", "expected")


def _fields_at(location: Location) -> dict[str, str]:
    """The keys that are valid at a place in the file, with their descriptions."""
    model: type[BaseModel] = Config
    for step in location:
        for name, field in model.model_fields.items():
            if step == (field.alias or name):
                model = next(models_in(field.annotation), model)
    return {
        field.alias or name: " ".join((field.description or "").split())
        for name, field in model.model_fields.items()
    }


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The config sections that a field's type mentions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from models_in(argument)
