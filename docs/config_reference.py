"""Write the tables of configuration.md from the models: `python -m docs.config_reference`."""

import json
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from monitor.config.base import Duration
from monitor.config.load import models_in
from monitor.config.root import Config
from monitor.times import duration_text

PAGE = Path(__file__).with_name("configuration.md")
_MARK = "<!-- The rest is generated: python -m docs.config_reference -->\n"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value: Any = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) or value in (None, "", (), {}):
        return ""
    if get_args(Duration)[1] in field.metadata:
        return f"`{duration_text(value)}`"
    return f"`{value}`" if isinstance(value, str | Path) else f"`{json.dumps(value)}`"


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in _choices(argument)]


def _meaning(field: FieldInfo) -> str:
    parts = [" ".join((field.description or "").split())]
    if choices := [f"`{choice}`" for choice in _choices(field.annotation)]:
        parts.append(f"One of {', '.join(choices)}.")
    for name in dict.fromkeys(model.__name__ for model in models_in(field.annotation)):
        parts.append(f"See [{name}](#{name.lower()}).")
    return " ".join(filter(None, parts)).replace("|", "\\|")


def page() -> str:
    lines, models = [], [Config]
    for model in models:
        model.model_rebuild()
        lines += ["", f"### {model.__name__}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        for name, field in model.model_fields.items():
            lines.append(f"| `{field.alias or name}` | {_default(field)} | {_meaning(field)} |")
            for inner in models_in(field.annotation):
                if inner not in models:
                    models.append(inner)
    return PAGE.read_text().partition(_MARK)[0] + _MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
