"""Watched folders of CSV, JSON Lines and Parquet files."""

from monitor.sources.folder.reader import FolderReader

__all__ = ["FolderReader"]
