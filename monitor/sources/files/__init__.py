"""CSV, JSON Lines and Parquet files, as people save them, in chunks of bounded size."""

from monitor.sources.files.chunk_decoder import ChunkDecoder
from monitor.sources.files.event_file import EventFile

__all__ = ["ChunkDecoder", "EventFile"]
