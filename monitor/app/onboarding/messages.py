"""A topic's records as plain data, before any field is mapped."""

from monitor.decode.decoder import Decoder
from monitor.decode.records import Records
from monitor.sources.files.examples import Raw


def parsed(decoder: Decoder, records: Records, part: slice = slice(None)) -> list[Raw]:
    """Each document is what lies under the mapping's `root`."""
    keys, headers = records.keys()[part], records.headers()[part]
    chosen = Records(
        records.values[part], records.offsets[part], records.stamps[part], keys.copy, headers.copy
    )
    return list(map(Raw, decoder.documents(chosen), keys, headers))
