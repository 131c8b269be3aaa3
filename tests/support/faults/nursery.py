"""Fork `calmon run` from a parent that has loaded everything, so that starts are cheap."""

import gc
import json
import os
import signal
import subprocess
import sys
import traceback
from pathlib import Path

from monitor.app import upkeep
from monitor.app.daemon import Daemon
from monitor.app.logs import configure_logs
from monitor.cli import main
from monitor.config.load import load_config
from tests.support.faults import sabotage
from tests.support.servers.process import wait_until


class Nursery:
    def __init__(self):
        command, root = [sys.executable, "-m", __name__], Path(__file__).parents[3]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._parent = subprocess.Popen(command, cwd=root, text=True, **pipes)

    def ask(self, *request):
        print(json.dumps(request), file=self._parent.stdin, flush=True)
        return json.loads(self._parent.stdout.readline())

    def close(self):
        """The parent kills any daemon that is left."""
        self._parent.communicate(timeout=60)


class Life:
    """One daemon. `faults` are the arguments of `sabotage.install`."""

    def __init__(self, nursery, config, log, **faults):
        self._nursery, self._log, self._code = nursery, log, None
        self.pid = nursery.ask("fork", str(config), str(log), faults)

    def exit_code(self):
        if self._code is None:
            self._code = self._nursery.ask("poll", self.pid)
        return self._code

    def wait(self):
        wait_until(lambda: self.exit_code() is not None, 300, 0.02)
        return self._code

    def stop(self, number=signal.SIGTERM):
        if self.exit_code() is None:
            os.kill(self.pid, number)
        return self.wait()

    def log(self):
        return self._log.read_text() if self._log.exists() else ""


def _warm(path):
    configure_logs("error")
    config = load_config(Path(path))
    daemon = Daemon(config, lambda: config)

    def until_judged(snapshot):
        daemon.stopping |= snapshot.tasks["fraud"].status == "firing"

    daemon.run(until_judged)
    upkeep.verify(config.state_dir)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    gc.collect()
    gc.freeze()


def _live(config, log, faults):
    code = 70
    try:
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        os.dup2(output, 1)
        os.dup2(output, 2)
        sabotage.install(**faults)
        sys.argv = ["calmon", "run", "--config", config]
        main()
    except SystemExit as exited:
        code = exited.code
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _serve():
    children = set()
    for line in sys.stdin:
        match json.loads(line):
            case ["warm", config]:
                answer = _warm(config)
            case ["fork", *arguments]:
                children.add(answer := os.fork() or _live(*arguments))
            case ["poll", pid]:
                ended, status = os.waitpid(pid, os.WNOHANG)
                children.discard(ended)
                answer = os.waitstatus_to_exitcode(status) if ended else None
        print(json.dumps(answer), flush=True)
    for pid in children:
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    _serve()
