"""Each broken config with its whole message."""

import pytest

from monitor.config.load import parse_config
from monitor.errors import InputError
from monitor.times import DAY, HOUR, MINUTE, SECOND

SOUND = """\
tasks:
  fraud:
    predictions: {topic: p}
    labels: {topic: l}
    settle_after: 7d
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            SOUND.replace("7d", "7"),
            "config.yaml:5: tasks.fraud.settle_after: expected a duration with a unit, such as "
            "30s, 5m, 12h or 7d\n    5 | settle_after: 7",
        ),
        (
            SOUND.replace("    settle_after: 7d\n", ""),
            "config.yaml:2: tasks.fraud: `settle_after` is required. The age by which 99% of the "
            "slower class has its label. No default would be safe.\n    2 | fraud:",
        ),
        (
            SOUND + "http: {lsten: ':1'}",
            "config.yaml:6: http.lsten: unknown key; did you mean `listen`? Valid keys: listen, "
            "external_url\n    6 | http: {lsten: ':1'}",
        ),
        (
            SOUND + "    missing_label: zero",
            "config.yaml:6: tasks.fraud.missing_label: expected 'ignore' or 'negative'\n"
            "    6 | missing_label: zero",
        ),
        (
            SOUND + "alertmanager: {bearer_token: '${CALMON_UNSET}'}",
            "config.yaml:6: alertmanager.bearer_token: the environment variable CALMON_UNSET is "
            "not set",
        ),
    ],
)
def test_a_message_gives_the_line_the_key_and_what_is_valid(text, message):
    with pytest.raises(InputError) as refusal:
        parse_config(text)
    assert str(refusal.value) == message


def test_secrets_come_from_the_environment_or_files_and_are_never_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("NAME", "calmon")
    (tmp_path / "secret").write_text("hunter2\n")
    text = SOUND + "alertmanager: {username: '${NAME}', password: '${file:secret}'}"
    config = parse_config(text, tmp_path / "config.yaml")
    assert config.alertmanager.username == "calmon"
    assert config.alertmanager.password.get_secret_value() == "hunter2"
    assert "hunter2" not in repr(config)
    with pytest.raises(InputError) as refusal:
        parse_config(SOUND + "alertmanager: {password: hunter2}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("windows", "pane"),
    [
        ("[1d, 7d]", HOUR),
        ("[1h]", 5 * MINUTE),
        ("[5d]", DAY),
        ("[1m]", 10 * SECOND),
        ("[5s]", SECOND),
    ],
)
def test_the_default_pane_fits_five_times_in_the_shortest_window(windows, pane):
    assert parse_config(f"{SOUND}    windows: {windows}").tasks["fraud"].first_pane == pane
