"""The manual's tables and examples, held to the code."""

import re
from pathlib import Path

from ruamel.yaml import YAML

from monitor.config.mapping import Mapping
from monitor.config.presets import PRESETS
from monitor.decode import reasons
from monitor.decode.decoder import Decoder
from monitor.decode.functions import RecordFunctions

MANUAL = (Path(__file__).parents[2] / "docs/formats.md").read_text(encoding="utf-8")


def test_every_key_preset_reason_and_function_is_described():
    functions = [name[6:] for name in vars(RecordFunctions) if name.startswith("_func_")]
    words = [*Mapping.model_fields, *PRESETS, *reasons.SKIPPED.values(), *reasons.REJECTED.values()]
    assert [word for word in words + functions if not re.search(rf"`{word}[`:(]", MANUAL)] == []


def test_examples_are_valid():
    sources, *mappings = map(YAML(typ="safe").load, re.findall(r"```yaml\n(.*?)```", MANUAL, re.S))
    for stream, config in [*sources.items(), *(("predictions", config) for config in mappings)]:
        config.pop("topic", None)
        config.get("registry", {}).pop("tls", None)
        assert Decoder(stream, Mapping.model_validate(config))
