import json
import re

import pytest

from deploy.generate.files import DEPLOY
from deploy.generate.panels import STATUS_COLORS
from monitor.alerts.alert import STATUSES
from tests.support.deploy import succeeded
from tests.support.servers.tools import promtool

BOARDS = {path.stem: json.loads(path.read_text()) for path in DEPLOY.glob("grafana/*.json")}
PANELS = [panel for board in BOARDS.values() for panel in board["panels"]]


def test_statuses_are_ranked_as_the_daemon_ranks_them():
    assert tuple(reversed(STATUS_COLORS)) == STATUSES


def test_every_panel_says_how_to_read_it_and_is_green_only_for_ok():
    for panel in PANELS:
        assert panel["description"].endswith(".")
        defaults = panel["fieldConfig"]["defaults"]
        # Without thresholds of its own, a panel gets Grafana's, which start at green.
        assert defaults["thresholds"]["steps"][0]["color"] in ("text", "transparent")
        text = json.dumps(panel, sort_keys=True)
        assert text.count("green") == text.count('"color": "green", "index": 0, "text": "ok"')
        assert not defaults.get("custom", {}).get("spanNulls")
        if panel["type"] not in ("timeseries", "state-timeline"):
            assert all(target["instant"] and not target["range"] for target in panel["targets"])


@pytest.mark.parametrize("name", BOARDS)
def test_panels_tile_the_page(name):
    places = [panel["gridPos"] for panel in BOARDS[name]["panels"]]
    cells = [
        (x, y)
        for place in places
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]


def test_a_second_replica_changes_no_fleet_wide_figure(tmp_path):
    """Each query runs on a job of one replica and on a job of two identical ones."""
    labels = 'task="t", stream="s", window="w", bin="0", percentile="99", outcome="rejected"'
    model = f'{labels}, model="m", segment="all"'
    queries = {
        target["expr"]
        for panel in PANELS
        for target in panel["targets"]
        if panel["title"] != "Replicas" and "{{instance}}" not in target.get("legendFormat", "")
    }
    kinds = [f'{model}, status="ok"', f'{model}, status="stale"', f'{labels}, result="failure"']
    series = [
        {"series": f'{metric}{{job="{job}", instance="{at}", {kind}}}', "values": values}
        for metric in set(re.findall(r"calibration_\w+", " ".join(queries)))
        for values in ["0+60x5" if metric.endswith("_total") else "1x5"]
        for job, at in [("one", "a"), ("two", "a"), ("two", "b")]
        for kind in kinds
    ]

    def run_on(job, query):
        values = {"job": job, "namespace": "", "segment": "all", "__rate_interval": "5m"}
        return "sum({})".format(re.sub(r"\$(\w+)", lambda m: values.get(m[1], m[1][0]), query))

    checks = [
        {
            "expr": f"{run_on('one', query)} - {run_on('two', query)}",
            "eval_time": "5m",
            "exp_samples": [{"labels": "{}", "value": 0}],
        }
        for query in sorted(queries)
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    assert "SUCCESS" in succeeded(promtool("test", "rules", tmp_path / "test.yml"))
