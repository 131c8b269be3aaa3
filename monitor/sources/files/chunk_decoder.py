"""One mapping, applied to the chunks of any file."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from monitor.config.mapping import Mapping
from monitor.decode.decoder import Decoder
from monitor.events import Decoded, Stream
from monitor.sources.files.chunks import RAGGED, Lines, Table
from monitor.sources.files.columns import Wanted

if TYPE_CHECKING:
    from monitor.decode.table import TableDecoder


class ChunkDecoder:
    """Loads Polars only once it meets a table. Not thread-safe."""

    def __init__(self, stream: Stream, mapping: Mapping, *, messages: bool = False) -> None:
        """With `messages`, JSON is judged as on a topic: an absent value is a fault, not a gap."""
        self.stream, self.mapping, self.messages = stream, mapping, messages

    def wanted(self, header: Collection[str] = ()) -> Wanted:
        from monitor.decode.table import columns

        return columns(self.stream, self.mapping, header)

    def decode(self, chunk: Table | Lines, stamp: int) -> Decoded:
        """Offsets are row numbers. `stamp` is the time of rows that have none."""
        if isinstance(chunk, Table):
            return self._decode_table(chunk, stamp)
        decoded = self._json.decode(chunk.records(stamp))
        # Between labels of one id and time, the later row stands.
        events = replace(decoded.events, stamps=stamp + decoded.events.offsets)
        return replace(decoded, events=events)

    def _decode_table(self, table: Table, stamp: int) -> Decoded:
        first = int(table.rows[0]) if len(table.rows) else 0
        decoded = self._table.decode(table.frame, first, stamp)
        if len(table.rows) and table.rows[-1] - first >= len(table.rows):
            # Blank and ragged rows left gaps in the numbers.
            events = replace(decoded.events, offsets=table.rows[decoded.events.offsets - first])
            rejected = {why: table.rows[rows - first] for why, rows in decoded.rejected.items()}
            decoded = Decoded(events, decoded.skipped, rejected)
        if len(table.ragged):
            decoded = replace(decoded, rejected=decoded.rejected | {RAGGED: table.ragged})
        return decoded

    @cached_property
    def _json(self) -> Decoder:
        # The lines are JSON, whatever the same source's topic holds.
        update = {"format": "json", "registry": None, "schema_file": None, "message": None}
        mapping = self.mapping.model_copy(update=update)
        return Decoder(self.stream, mapping, from_file=not self.messages)

    @cached_property
    def _table(self) -> "TableDecoder":
        from monitor.decode.table import TableDecoder

        return TableDecoder(self.stream, self.mapping)
