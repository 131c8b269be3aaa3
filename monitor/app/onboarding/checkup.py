"""Try a config against its sources and Alertmanagers. Nothing is written anywhere."""

from collections.abc import Iterator

import urllib3

from monitor.app.onboarding.notes import Note
from monitor.app.onboarding.scan import scan_source
from monitor.app.onboarding.source_notes import source_notes
from monitor.app.onboarding.task_notes import task_notes
from monitor.config.alerts import Alertmanager
from monitor.config.root import Config
from monitor.connections import http_pool
from monitor.errors import CalmonError, InputError


def online_notes(config: Config, seconds: float) -> Iterator[Note]:
    """`seconds` is the most that reading one source may take."""
    for name, task in config.tasks.items():
        scans = []
        for stream, source in task.sources:
            if source.kind == "http":
                yield Note("heading", f"{name}: {stream} from HTTP")
                yield Note("ok", f"POST to {config.http.url}/api/v1/tasks/{name}/{stream}")
            else:
                files = source.folder and source.folder / (source.pattern or "*")
                yield Note(
                    "heading", f"{name}: {stream} from {files or f'the topic {source.topic}'}"
                )
            try:
                scans.append(scan := scan_source(stream, source, config.kafka, seconds))
            except CalmonError as error:
                yield _failure(error)
                continue
            if source.kind != "http":
                yield from source_notes(scan)
        if len(scans) == len(task.sources):
            yield Note("heading", f"{name}: the join")
            yield from task_notes(task, scans, config.state_dir)
    if config.alertmanager.urls:
        yield Note("heading", "Alertmanager")
        for url in config.alertmanager.urls:
            yield _alertmanager(config.alertmanager, url)


def _alertmanager(options: Alertmanager, url: str) -> Note:
    try:
        with http_pool(options, timeout_seconds=5) as pool:
            status = pool.request("GET", f"{url}/api/v2/status").status
    except InputError as error:
        return _failure(error)
    except urllib3.exceptions.HTTPError as error:
        return Note("outage", f"cannot reach {url}: {error.__cause__ or error}")
    if status == 200:
        return Note("ok", f"{url} answers")
    advice = "its credentials" if status in (401, 403) else "that it is Alertmanager's base URL"
    return Note("outage" if status >= 500 else "error", f"{url} answers {status}; check {advice}")


def _failure(error: CalmonError) -> Note:
    return Note("error" if isinstance(error, InputError) else "outage", str(error))
