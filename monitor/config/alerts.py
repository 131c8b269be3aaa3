"""Alert rules, and where alerts go."""

from monitor.config.base import Strict
from monitor.config.endpoints import HttpClient, HttpUrl


class Alertmanager(HttpClient):
    urls: tuple[HttpUrl, ...] = ()


class Rule(Strict):
    name: str
