"""A child process that is started, awaited and stopped by its id."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

_given_ports = set()


def free_port():
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def wait_until(condition, seconds=60, interval=0.05):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} was still {result!r} after {seconds} s")
        time.sleep(interval)
    return result


class Closing:
    """`with` starts the server and, whatever happens, closes it."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()


class Server(Closing):
    """Subclasses give `command()` and `ready()`. Ports and data outlive `stop()`."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"calmon-{type(self).__name__.lower()}-"))
        self.port = free_port()
        self.process = None

    def launch(self):
        if self.process is None:
            with (self.folder / "log").open("ab") as log:
                self.process = subprocess.Popen(
                    self.command(), cwd=self.folder, stdout=log, stderr=subprocess.STDOUT
                )

    def start(self):
        self.launch()
        wait_until(lambda: self.process.poll() is not None or self.ready(), 240, 0.1)
        if self.process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} exited: {self.log()[-3000:]}")

    def stop(self, *, kill=False):
        if self.process is not None:
            self.process.kill() if kill else self.process.terminate()
            try:
                self.process.wait(60)
            finally:
                self.process.kill()
                self.process = None

    def restart(self, *, kill=False):
        self.stop(kill=kill)
        self.start()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def close(self):
        self.stop(kill=True)
        shutil.rmtree(self.folder, ignore_errors=True)
