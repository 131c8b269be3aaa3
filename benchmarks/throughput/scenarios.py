"""What is measured: a backlog of pending predictions, then rounds of steady traffic."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from monitor.times import DAY

MILLION = 1_000_000


class Round(NamedTuple):
    """As many labels as predictions, so that the number pending stays as it is."""

    name: str
    events: int
    codec: str = "none"
    batch: int = 1_000
    """The most records in one producer batch."""
    unused_fields: int = 0
    faulty_share: float = 0.0


_WARM_UP = Round("warm-up", 200_000)


@dataclass(frozen=True)
class Scenario:
    pending: int
    rounds: tuple[Round, ...]
    contestants: tuple[str, ...] = ("calmon",)
    warm_up: Round = _WARM_UP
    format: str = "json"
    models: int = 2
    regions: int = 0
    """The values of a segment field. Each adds a series to each model."""
    backlog_span: int = DAY
    spread: bool = False
    """Labels answer any of the pending predictions, rather than the oldest."""
    prefill: bool = False
    """Give calmon the backlog straight through its engine. Only for calmon alone."""

    @property
    def labels(self) -> int:
        return sum(one.events // 2 for one in (self.warm_up, *self.rounds))

    def scaled(self, factor: float) -> "Scenario":
        """The backlog stays large enough to have a prediction for every label."""
        warm_up, *rounds = (
            one._replace(events=int(one.events * factor)) for one in (self.warm_up, *self.rounds)
        )
        scaled = replace(self, warm_up=warm_up, rounds=tuple(rounds))
        return replace(scaled, pending=max(int(self.pending * factor), scaled.labels))


_JSON = Round("JSON", 6 * MILLION)
_INPUTS = (
    *(Round(codec, 2 * MILLION, codec=codec) for codec in ("gzip", "snappy", "lz4", "zstd")),
    Round("1% faulty", 2 * MILLION, faulty_share=0.01),
    Round("1 KB, 50 unused fields", MILLION, unused_fields=50),
    Round("batches of 10", MILLION, batch=10),
    Round("single-record batches", 200_000, batch=1),
)
_PAIR = ("calmon", "loop")

SCENARIOS = {
    "headline": Scenario(10 * MILLION, (_JSON,), _PAIR),
    "peers": Scenario(
        MILLION, (Round("JSON", MILLION),), (*_PAIR, "kafka-streams", "pathway", "quix")
    ),
    "inputs": Scenario(7 * MILLION, _INPUTS, _PAIR),
    "20m": Scenario(20 * MILLION, (_JSON,)),
    "100m": Scenario(100 * MILLION, (_JSON,), prefill=True),
    "series": Scenario(
        10 * MILLION,
        (_JSON._replace(name="1,000 series, labels over 30 days"),),
        models=4,
        regions=249,
        backlog_span=30 * DAY,
        spread=True,
        prefill=True,
    ),
    "avro": Scenario(10 * MILLION, (Round("Avro", 2 * MILLION),), format="avro", prefill=True),
    "protobuf": Scenario(
        10 * MILLION, (Round("Protobuf", 2 * MILLION),), format="protobuf", prefill=True
    ),
}
