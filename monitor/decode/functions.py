"""The functions that calmon adds to JMESPath: a record's surroundings, and systems' encodings."""

import base64
import struct
from collections.abc import Callable
from typing import Any, cast

from jmespath.functions import Functions, signature

from monitor.decode.column import INSTANT, WALL_TIME
from monitor.decode.json_parser import parse_json
from monitor.decode.reasons import MAX_EVENTS_PER_RECORD, TOO_MANY_EVENTS, UNDECODABLE, NoEvent
from monitor.decode.rows import typed_time
from monitor.jit import Function
from monitor.times import DAY, MILLISECOND

_RAW_TENSOR_CODES = {"FP16": "e", "FP32": "f", "FP64": "d", "INT32": "i", "INT64": "q"}
_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_CONNECT_TIME_UNITS = {
    "org.apache.kafka.connect.data.Date": DAY,
    "org.apache.kafka.connect.data.Timestamp": MILLISECOND,
    "io.debezium.time.Date": DAY,
    "io.debezium.time.Timestamp": MILLISECOND,
    "io.debezium.time.MicroTimestamp": 1,
}


def _takes(count: int) -> Callable[[Function], Function]:
    return cast(Callable[[Function], Function], signature(*[{"types": []}] * count))


def _bytes(value: str | bytes) -> bytes:
    return value if isinstance(value, bytes) else value.encode()


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode()


class RecordFunctions(Functions):  # type: ignore[misc]
    """Input of the wrong shape may raise any lookup, type or value error: it is `undecodable`."""

    key: bytes | None = None
    headers: dict[str, bytes | None]
    row: int | str | None = None
    item: Any = None

    def __init__(self) -> None:
        self.headers = {}

    @_takes(0)
    def _func_key(self) -> str | None:
        return _text(self.key)

    @_takes(1)
    def _func_header(self, name: str) -> str | None:
        return _text(self.headers.get(name))

    @_takes(0)
    def _func_row(self) -> int | str | None:
        return self.row

    @_takes(0)
    def _func_item(self) -> Any:
        return self.item

    @_takes(1)
    def _func_from_json(self, text: Any) -> Any:
        return None if text is None else parse_json(_bytes(text))

    @_takes(1)
    def _func_from_base64(self, text: Any) -> str | None:
        return None if text is None else base64.b64decode(text, validate=True).decode()

    @_takes(3)
    def _func_pick(self, values: Any, classes: Any, wanted: Any) -> Any:
        if values is None or classes is None:
            return None
        return dict(zip(classes, values, strict=True)).get(wanted)

    @_takes(1)
    def _func_vector(self, vector: Any) -> Any:
        """A Spark ML vector as a list. Type 0 is sparse."""
        if not isinstance(vector, dict):
            return vector
        if vector["type"]:
            return vector["values"]
        listed = dict(zip(vector["indices"], vector["values"], strict=True))
        return [listed.get(index, 0.0) for index in range(min(vector["size"], 1_000))]

    @_takes(2)
    def _func_tensor(self, response: Any, name: str) -> list[Any] | None:
        """The rows of one output of an Open Inference Protocol response."""
        for position, output in enumerate(response.get("outputs") or ()):
            if output["name"] == name:
                return _rows(_tensor_data(response, position), output["shape"])
        return None

    @_takes(1)
    def _func_captured(self, capture: Any) -> Any:
        """What a SageMaker endpoint sent: a JSON document, or else text."""
        if capture is None:
            return None
        text, encoding = capture["data"], capture.get("encoding")
        if encoding == "BASE64":
            text = self._func_from_base64(text)
        is_json = encoding == "JSON" or "json" in capture.get("observedContentType", "")
        return self._func_from_json(text) if is_json else text

    @_takes(1)
    def _func_connect(self, message: Any) -> Any:
        """A Kafka Connect message's payload, with the decimals and times that its schema marks."""
        if isinstance(message, dict) and message.keys() == {"schema", "payload"}:
            return _connect_value(message["payload"], message["schema"] or {})
        return message


def _tensor_data(response: Any, position: int) -> list[Any]:
    output = response["outputs"][position]
    if "data" in output:
        return list(output["data"])
    if raw := response.get("raw_output_contents"):
        code = _RAW_TENSOR_CODES[output["datatype"]]
        count = len(raw[position]) // struct.calcsize(code)
        return list(struct.unpack(f"<{count}{code}", raw[position]))
    contents = output["contents"].get(f"{output['datatype'].lower()}_contents")
    return list(contents or output["contents"].get("int_contents") or ())


def _rows(data: list[Any], shape: list[int]) -> list[Any]:
    count, width = (shape[0], 1) if len(shape) == 1 else shape
    if count > MAX_EVENTS_PER_RECORD:
        raise NoEvent(TOO_MANY_EVENTS)
    # The protocol also allows data that is nested as its shape says.
    if len(data) == count and (len(shape) == 1 or all(isinstance(row, list) for row in data)):
        return data
    if len(data) != count * width:
        raise NoEvent(UNDECODABLE)
    return [data[start : start + width] for start in range(0, len(data), width)]


def _connect_value(value: Any, schema: dict[str, Any]) -> Any:
    if isinstance(value, dict) and "fields" in schema:
        fields = {field["field"]: field for field in schema["fields"]}
        return {key: _connect_value(part, fields.get(key, {})) for key, part in value.items()}
    name = schema.get("name")
    if name == _CONNECT_DECIMAL and isinstance(value, str):
        unscaled = int.from_bytes(base64.b64decode(value, validate=True), signed=True)
        scale = int(schema["parameters"]["scale"])
        return float(f"{unscaled}e{-scale}") if scale else unscaled
    if name in _CONNECT_TIME_UNITS and isinstance(value, int):
        # Debezium uses these for columns without a time zone.
        kind = WALL_TIME if name.startswith("io.debezium") else INSTANT
        return typed_time(value * _CONNECT_TIME_UNITS[name], kind)
    return value
