"""A built wheel, installed without the checkout or the development tools, runs."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_runs_the_demo_and_a_report(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env")
    python, calmon = (tmp_path / "env/bin" / name for name in ("python", "calmon"))
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-compile",
        wheel,
        cwd=tmp_path,
    )

    assert "challenger  firing" in run(calmon, "demo", cwd=tmp_path)
    (tmp_path / "rows.csv").write_text("probability,label\n.1,0\n.9,1\n.21,0\n.9,1\n.5,0\n")
    assert "-0.7567" in run(calmon, "report", "rows.csv", cwd=tmp_path)
    runbook = "from monitor.serve.runbook import runbook_html; print(runbook_html())"
    assert "CalibrationDrift" in run(python, "-c", runbook, cwd=tmp_path)
