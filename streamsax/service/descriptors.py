"""The system's limit on open files, which is often 1,024."""

import sys
from contextlib import suppress


def allow_open_files(wanted: int) -> int:
    """Raise the limit as far towards this as the system lets it go. Returns how many of them may be open."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
    return min(wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
