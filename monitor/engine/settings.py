"""The settings that shape what is stored, and so are recorded at a task's first start."""

import msgspec

from monitor.config.task import Task
from monitor.errors import InputError
from monitor.state.entries import Shelf
from monitor.times import duration_text

KIND = "settings"


class Settings(msgspec.Struct, frozen=True):
    pane: int
    horizon: int
    missing_label: str

    @property
    def negative(self) -> bool:
        return self.missing_label == "negative"


def settings_of(task: Task, shelf: Shelf) -> Settings:
    """The recorded settings, or those that a first start would record.

    A `pane` or `horizon` that the config leaves out keeps its recorded value, so that a change of
    `windows` or `settle_after` never changes it by the back door.
    """
    recorded = shelf.load(KIND, Settings)
    if recorded is None:
        return Settings(task.first_pane, task.first_horizon, task.missing_label)
    reset = f"start afresh with `calmon state reset {shelf.task}` or under a new task name"
    for key in Settings.__struct_fields__:
        given, kept = getattr(task, key), getattr(recorded, key)
        if given is not None and given != kept:
            given, kept = (duration_text(x) if isinstance(x, int) else x for x in (given, kept))
            raise InputError(
                f"tasks.{shelf.task}.{key} is {given}, but the state was built with {kept}. "
                f"Set `{key}: {kept}`, or {reset}"
            )
    try:
        task.check_fit(recorded.pane, recorded.horizon)
    except ValueError as error:
        raise InputError(
            f"tasks.{shelf.task}: {error}. The state was built with that `pane` and `horizon`: "
            f"fit the config to them, or {reset}"
        ) from None
    return recorded
