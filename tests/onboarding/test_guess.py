"""What `init` makes of records, judged by what its mapping then reads from them."""

import json
from pathlib import Path

import pytest

from monitor.app.onboarding.draft import config_text
from monitor.app.onboarding.guess import guess_both
from monitor.app.onboarding.samples import recognise, sample_path
from monitor.config.load import parse_config
from monitor.decode.decoder import Decoder
from monitor.errors import InputError
from tests.decode.test_cases import CONFIGS, expected_outcome, records_in
from tests.support.decoding import outcomes, records_of
from tests.support.registry import StandInRegistry
from tests.support.shared import shared_file


def task_from(predictions, labels):
    text = config_text({}, "task", list(guess_both(predictions, labels)), "1d", "")
    return parse_config(text).tasks["task"]


def sample_of(documents):
    return recognise("topic", [records_of(documents)], None)


@pytest.mark.parametrize("name", CONFIGS)
def test_each_public_case_gives_its_ids_and_values(name):
    cases = json.loads(shared_file("formats/cases.json").read_text(encoding="utf-8"))
    case = next(case for case in cases if case["name"] == name)
    records, empty = records_in(case["records"]), sample_of([])
    with StandInRegistry() as registry:
        for entry in case.get("schema", {}).get("registry", ()):
            known = {key: entry[key] for key in ("id", "guid") if key in entry}
            registry.add(entry["text"], case["schema"]["type"], **known)
        sample = recognise("topic", [records], {"url": registry.url})
        task = task_from(*((sample, empty) if case["role"] == "predictions" else (empty, sample)))
        decoded = Decoder(case["role"], getattr(task, case["role"])[0]).decode(records)
    found = [(one["id"], one["value"]) for _, one in outcomes(decoded) if isinstance(one, dict)]
    for event in (expected_outcome(entry) for entry in case["expect"] if "id" in entry):
        assert (event["id"], event["value"]) in found


def test_messages_that_name_a_schema_ask_for_the_registry():
    with pytest.raises(InputError, match="give --registry URL"):
        sample_of([b"\0\0\0\0\1\x02a"])


def test_a_list_of_scored_items_fans_out():
    items = [[{"sku": f"s{row}-{at}", "p": (row + at) / 40} for at in (0, 1)] for row in range(30)]
    labels = [{"sku": f"s{row}-0", "clicked": row % 2 == 0} for row in range(30)]
    task = task_from(sample_of([{"items": one} for one in items]), sample_of(labels))
    source = task.predictions[0]
    assert (source.each, source.fields.id) == ("items", "item().sku")
    assert source.fields.probability == "item().p"


@pytest.mark.parametrize("models", [["a"], ["a", "b"]])
def test_the_id_is_the_finest_field_that_both_streams_share(models):
    rows = [{"buyer_id": f"b{row % 97}", "payment": f"p{row}"} for row in range(100)]
    scores = [row | {"id": row["payment"] + name, "model": name} for row in rows for name in models]
    task = task_from(sample_of(scores), sample_of(rows))
    assert (task.predictions[0].fields.id, task.labels[0].fields.id) == ("payment", "payment")


def test_class_probabilities_are_not_rival_models():
    rows = [{"id": row, "proba": {"0": 1 - row / 40, "1": row / 40}} for row in range(1, 30)]
    source = task_from(sample_of(rows), sample_of([])).predictions[0]
    assert (source.each, source.fields.probability) == (None, 'proba."1"')


def test_labels_that_are_all_positive_set_missing_label():
    labels = sample_of([{"id": row, "chargeback": True} for row in range(60)])
    assert task_from(sample_of([]), labels).missing_label == "negative"


@pytest.mark.parametrize(
    ("words", "positive", "negative"),
    [
        (["Fraud", "approved"], "fraud", "approved"),
        (["red", "blue"], "CHANGE_ME_positive", "CHANGE_ME_negative"),
    ],
)
def test_label_words_are_placed_only_where_one_of_them_is_known(words, positive, negative):
    labels = sample_of([{"id": row, "outcome": words[row % 2]} for row in range(60)])
    values = task_from(sample_of([]), labels).labels[0].label_values
    assert (values.positive, values.negative) == ((positive,), (negative,))


def test_names_from_records_stay_text(monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    name, other = "score ${SECRET}: #1", "score\nstate_dir: /elsewhere"
    rows = [{"id": row, name: row / 50, other: row / 60} for row in range(30)]
    source = task_from(sample_of(rows), sample_of([])).predictions[0]
    assert Decoder("predictions", source).decode(records_of(rows)).events.values[5] == 0.1


@pytest.mark.parametrize(
    ("dates", "order"),
    [
        (["03/04/2026", "25/04/2026"], "day_first"),
        (["03/04/2026", "04/25/2026"], "month_first"),
        (["03.04.2026", "05.04.2026"], "day_first"),
        (["03/04/2026", "05/04/2026"], "CHANGE_ME"),
        (["2026-03-04", "2026-04-05"], None),
    ],
)
def test_the_date_order_is_set_only_where_the_dates_show_it(dates, order, tmp_path):
    rows = "".join(f"{row};{row + 20},5;{date}\n" for row, date in enumerate(dates))
    (tmp_path / "a.csv").write_text(f"Model;gbm\n\nLoan No;Risk (%);Day\n{rows}")
    sample = sample_path(tmp_path / "a.csv", Path(tmp_path))
    keys = guess_both(sample, sample)[0].keys
    assert keys["fields"] == {"id": "Loan No", "probability": "Risk (%)", "time": "Day"}
    assert (keys.get("date_order"), keys["probability_scale"]) == (order, 100)
