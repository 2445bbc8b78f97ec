"""The one exception that means "fix your input", as opposed to "we have a bug"."""


class InputError(ValueError):
    """A file, option or prompt was refused. The message names the place and the cause; commands print it and exit 2."""
