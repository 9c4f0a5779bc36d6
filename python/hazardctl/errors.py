"""The errors that hazardctl reports to its user in one line."""


class HazardctlError(Exception):
    """A run or a check failed; the command line exits with status 1."""


class InputError(HazardctlError):
    """An option or a file is wrong; the command line exits with status 2."""
