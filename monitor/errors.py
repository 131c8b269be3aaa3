"""Failures that a user can act on. The command line prints them without a traceback."""


class CalmonError(Exception):
    """Something outside calmon failed, such as a disk or a server."""

    exit_code = 1


class InputError(CalmonError, ValueError):
    """The config, an option or a file is at fault. The message names the cause and the fix."""

    exit_code = 2
