"""Write guesses as a commented config file."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from monitor.app.onboarding.guess import Guess
from monitor.phrases import printable

_HEAD = """\
# Guessed by `calmon init`. Read it through, then run `calmon check`.
# docs/configuration.md lists every key.
"""
_TAIL = """\

# Alerts show on the status page and in /metrics. To push them as well:
# alertmanager:
#   urls: [http://localhost:9093]
"""
_FIELD_ORDER = ("id", "model", "probability", "label", "time")


def config_text(
    shared: dict[str, Any], task: str, guesses: list[Guess], settle_after: str, evidence: str
) -> str:
    """`shared` holds top-level keys, as they are to be written."""
    section = CommentedMap({guess.stream: _source(guess) for guess in guesses})
    if any(guess.only_positives for guess in guesses):
        section["missing_label"] = "negative"
        _remark(section, "missing_label", "Only positives were seen, so no label counts as 0.")
    section["settle_after"] = settle_after
    meaning = "The age by which 99% of the slower class has its label, such as 2h or 30d."
    section.yaml_set_comment_before_after_key("settle_after", f"{meaning}\n{evidence}", indent=4)
    return _HEAD + yaml_text({**shared, "tasks": {task: section}}) + _TAIL


def yaml_text(document: dict[str, Any]) -> str:
    text, yaml = io.StringIO(), YAML()
    yaml.width = 4096
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(document, text)
    return text.getvalue()


def _source(guess: Guess) -> CommentedMap:
    keys = dict(guess.keys)
    keys["fields"] = {role: keys["fields"][role] for role in _FIELD_ORDER if role in keys["fields"]}
    if guess.segments:
        keys["segments"] = []
    # Credentials come as they were written, references and all.
    source = CommentedMap(
        {key: part if key == "registry" else _literal(part) for key, part in keys.items()}
    )
    remarks = dict(guess.remarks)
    if guess.segments:
        remarks["segments"] = (
            f"For a series per value, list any of: {', '.join(guess.segments[:6])}"
        )
    if guess.trouble:
        remarks[next(iter(keys))] = f"Nothing could be guessed: {guess.trouble}."
    if not keys["fields"] and "fields" not in remarks:
        del source["fields"]
    for place, remark in remarks.items():
        parent, _, key = place.rpartition(".")
        _remark(source[parent] if parent else source, key, remark)
    return source


def _literal(value: Any) -> Any:
    """Names that came from data must not be read back as `${...}` references."""
    if isinstance(value, dict):
        return CommentedMap({key: _literal(part) for key, part in value.items()})
    if isinstance(value, list):
        items = CommentedSeq(map(_literal, value))
        items.fa.set_flow_style()
        return items
    return value.replace("${", "$${") if isinstance(value, str) else value


def _remark(section: CommentedMap, key: str, text: str) -> None:
    section.yaml_add_eol_comment(printable(text), key, column=0)
