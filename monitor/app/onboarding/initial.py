"""From two topics or paths to a first config."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monitor.app.onboarding.draft import config_text, yaml_text
from monitor.app.onboarding.guess import UNKNOWN, Guess, guess_both
from monitor.app.onboarding.pairing import Pairing
from monitor.app.onboarding.samples import Sample, is_path, sample_messages, sample_path
from monitor.app.onboarding.scan import scan_source
from monitor.app.onboarding.task_notes import CLASSES, ENOUGH, needed_settle_after
from monitor.config.kafka import Kafka
from monitor.config.load import parse_config
from monitor.errors import InputError
from monitor.events import Stream
from monitor.phrases import counted
from monitor.times import MINUTE, duration_text, rough_duration

SCAN_SECONDS = 5
_TOPIC_NAMES = {
    "predictions": r"predict|scor|inference|forecast",
    "labels": r"label|outcome|truth|feedback|actual|chargeback|verdict",
}


@dataclass(frozen=True)
class Request:
    path: Path
    """Where the config will be."""
    task: str
    places: dict[Stream, str | None]
    """Each stream's topic or path. None is a topic to be found by its name."""
    kafka: dict[str, Any]
    """The `kafka` section as it is to be written, with any references to secrets."""
    registry: dict[str, Any] | None = None
    settle_after: str | None = None


def first_config(request: Request) -> str:
    kafka, registry = _connections(request)
    samples: list[Sample] = []
    for stream, place in request.places.items():
        if place and is_path(place):
            samples.append(sample_path(Path(place), request.path.parent))
        else:
            samples.append(sample_messages(kafka, place or _find_topic(kafka, stream), registry))
            if "registry" in samples[-1].keys:
                samples[-1].keys["registry"] = request.registry
    shared = {"kafka": request.kafka} if any("topic" in one.keys for one in samples) else {}
    guesses = list(guess_both(*samples))
    measured, evidence = _measure_delays(request, shared, guesses)
    return config_text(shared, request.task, guesses, request.settle_after or measured, evidence)


def _connections(request: Request) -> tuple[Kafka, dict[str, Any] | None]:
    """Validate the options as the config's loader will, before anything connects."""
    source: dict[str, Any] = {"topic": "any"}
    if request.registry:
        source |= {"format": "avro", "registry": request.registry}
    task = {"predictions": source, "labels": source, "settle_after": request.settle_after or "1d"}
    text = yaml_text({"kafka": request.kafka, "tasks": {request.task: task}})
    try:
        config = parse_config(text, request.path)
    except InputError as error:
        first = str(error).splitlines()[0]
        raise InputError(
            re.sub(r"^.*?:\d+: (tasks\.\S+\.(?=registry|settle))?", "", first)
        ) from None
    registry = config.tasks[request.task].predictions[0].registry
    return config.kafka, dict(registry) if registry else None


def _find_topic(kafka: Kafka, stream: Stream) -> str:
    from monitor.sources.kafka.sample import list_topics

    topics = sorted(topic for topic in list_topics(kafka) if not topic.startswith("_"))
    likely = [topic for topic in topics if re.search(_TOPIC_NAMES[stream], topic, re.IGNORECASE)]
    if len(likely) == 1:
        return likely[0]
    choice = likely or topics
    listed = ", ".join(choice[:30]) + (", …" if len(choice) > 30 else "")
    found = f"Topics that may hold them: {listed}" if choice else "The cluster has no topics"
    raise InputError(f"say where the {stream} are, with --{stream} TOPIC or PATH. {found}")


def _measure_delays(
    request: Request, shared: dict[str, Any], guesses: list[Guess]
) -> tuple[str, str]:
    """A value for `settle_after` if the feeds clearly show one, and what they show."""
    trial = config_text(shared, request.task, guesses, "1d", "")
    if UNKNOWN in trial:
        return UNKNOWN, "`calmon check` measures it once the fields are right."
    config = parse_config(trial, request.path)
    sources = config.tasks[request.task].sources
    pairing = Pairing.of([scan_source(*source, config.kafka, SCAN_SECONDS) for source in sources])
    if not len(pairing.joined):
        return UNKNOWN, "No label sampled found its prediction, so confirm both `id` fields."
    delays = [pairing.delays(label) for label in (0, 1)]
    seen = ", and ".join(
        f"99% of {counted(len(one), f'{name} label')} within "
        f"{duration_text(needed_settle_after([one]))}"
        for name, one in zip(CLASSES, delays, strict=True)
        if len(one)
    )
    needed, evidence = needed_settle_after(delays), f"Seen: {seen}."
    classes = delays[1:] if guesses[1].only_positives else delays
    if not needed or not all(
        "time" in guess.keys["fields"] or "topic" in guess.keys for guess in guesses
    ):
        return UNKNOWN, "The records do not say when their labels became known."
    # A history not much longer than the delays in it has cut the longer ones off.
    if pairing.history < 3 * needed or min(map(len, classes)) < ENOUGH:
        span = rough_duration(pairing.history)
        return UNKNOWN, f"{evidence}\nThat is too little to go by: the records span {span}."
    return duration_text(max(needed, MINUTE)), f"{evidence}\nRaise it if some labels take longer."
