"""`calmon`, which also notes how long each pass of the consume loop takes."""

import json
import time
from pathlib import Path

from monitor.app.pipeline import Pipeline
from monitor.cli import main

_step = Pipeline.step


def _timed_step(pipeline):
    wall, cpu = time.monotonic(), time.thread_time()
    outcome = _step(pipeline)
    note = [time.monotonic() - wall, time.thread_time() - cpu, outcome and time.process_time()]
    with Path("steps.jsonl").open("a") as steps:
        print(json.dumps(note), file=steps)
    return outcome


if __name__ == "__main__":
    Pipeline.step = _timed_step
    main()
