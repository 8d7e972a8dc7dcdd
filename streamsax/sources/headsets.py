"""The roles of columns in the headsets' files that have no header, told from their shape."""

import re
from collections.abc import Mapping

import numpy as np

from streamsax.sources import counters
from streamsax.sources.cells import present
from streamsax.sources.clock import is_epoch
from streamsax.sources.roles import Role
from streamsax.sources.table import Column

# By the position of the time: Muse 2016, Muse 2 and S, Ganglion, Cyton, Ganglion on WiFi, Cyton with Daisy.
_BRAINFLOW_ELECTRODES = {5: 4, 6: 4, 13: 4, 22: 8, 23: 4, 30: 16}
_OPENBCI_ELECTRODES = (16, 8, 4)


def brainflow(columns: Mapping[str, Column]) -> dict[str, Role]:
    """A packet number, the electrodes, other sensors, the time and, of late, a marker."""
    cells = [column[present(column)] for column in columns.values()]
    cells = cells if len(cells[-1]) else cells[:-1]
    times = [at for at in range(max(len(cells) - 2, 2), len(cells)) if is_epoch(cells[at])]
    if not times or any(column.dtype == object for column in cells) or not _numbers_packets(cells[0]):
        return {}
    time, marked = times[0], np.count_nonzero(cells[-1]) <= len(cells[-1]) / 10
    if time not in _BRAINFLOW_ELECTRODES and not marked:
        return {}
    roles = [Role.COUNTER, *[Role.BIOSIGNAL] * _BRAINFLOW_ELECTRODES.get(time, time - 1)]
    roles += [Role.AUXILIARY] * (time - len(roles)) + [Role.TIME, Role.EVENT]
    return dict(zip(columns, roles, strict=False))


def _numbers_packets(values: Column) -> bool:
    if not len(values) or np.any(values != np.clip(np.round(values), 0, 65535)):
        return False
    # Some drivers leave it at 0, and a pipe's first rows are too few to show a count.
    return len(values) < 2 * counters.LONGEST_PACKET or not values.any() or counters.counts_packets(values)


def openbci(preamble: str, columns: Mapping[str, Column]) -> dict[str, Role]:
    """The GUI up to version 4: a counter, the electrodes, other sensors, then any times."""
    stated = re.search(r"number of channels\W+(\d{1,4})", preamble, re.I)
    if not stated and not re.search(r"first column\W+sample ?index", preamble, re.I):
        return {}
    counter, *others = columns
    sensors = [name for name in others if columns[name].dtype != object and not is_epoch(columns[name])]
    sizes = [int(stated[1])] if stated else _OPENBCI_ELECTRODES
    electrodes = next((size for size in sizes if size <= len(sensors)), None)
    if electrodes is None:
        return {}
    roles = {counter: Role.COUNTER} | dict.fromkeys(sensors, Role.AUXILIARY)
    return roles | dict.fromkeys(sensors[:electrodes], Role.BIOSIGNAL)
