"""Logs of messages: ``topic payload`` as ``mosquitto_sub -v`` prints it, line protocol, or SenML.

Each field of each topic is a stream, as in the MQTT bridge. A time may stand before the topic.
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from streamsax.core.errors import InputError
from streamsax.sources import dates
from streamsax.sources.choices import Choices
from streamsax.sources.dialect import is_value
from streamsax.sources.payloads import Payloads, is_influx, series_name
from streamsax.sources.roles import Role
from streamsax.sources.table import Batch, Notes, Table, Want
from streamsax.sources.text import Block, Text

_STAMP = re.compile(r"(\d{10}(?:\.\d+)?|\d{4}-\d\d-\d\dT\S+) ")
_SENML = re.compile(r'\[\s*\{[^{}]*("bn"|"n"[^{}]*"v")\s*:')
# Zigbee2MQTT's topics may hold spaces.
_MESSAGE = re.compile(
    r"([^{\[=]{1,400}?) ([{\[].*)|(\S{0,200}/[^=]{0,200}/[^/ ]{1,200}+) (\S+)|(\S+) (.*)", re.S
)


def _split(line: str) -> tuple[float | None, str, str]:
    """The time, the topic and the payload."""
    time = None
    if stamp := _STAMP.match(line):
        time, line = dates.iso_seconds(stamp[1]) if "T" in stamp[1] else float(stamp[1]), line[stamp.end() :]
    if line.startswith("[") or is_influx(line) or not (match := _MESSAGE.fullmatch(line)):
        return time, "", line
    topic, payload = (part for part in match.groups() if part is not None)
    return time, topic, payload


def _is_message(line: str) -> bool:
    _, topic, payload = _split(line)
    if not topic:
        return bool(_SENML.match(line[:2000])) or is_influx(line)
    if re.search(r'[,;\t|"{]', topic) or is_value(topic.split()[0] if topic.strip() else "0"):
        return False
    simple = " " not in payload and "," not in payload and is_value(payload)
    return (
        payload.startswith(("{", '["', "[{"))
        or is_influx(payload)
        or simple
        or ("/" in topic and payload[:1] == "[")
    )


def recognises(lines: list[str]) -> bool:
    found = sum(map(_is_message, lines))
    others = [
        line
        for line in lines
        if not _is_message(line) and not re.match(r"(\S+ )?[^\s,;]+/[^\s,;]+( |$)", line)
    ]
    return found > len(others)


def tables(text: Text, choices: Choices, notes: Notes) -> list[Table]:
    if choices.key or choices.time:
        raise InputError("in a log of messages the topics are the keys and the payloads give the times")
    payloads = Payloads(choices.columns and [part for given in choices.columns for part in given.split(",")])

    def read(block: Block) -> Batch:
        names, values, times = [], [], []
        for number, line in enumerate(map(str.strip, block.lines()), block.line):
            if not line or line[0] == "#":
                continue
            arrival, topic, payload = _split(line)
            try:
                readings = payloads.read(payload.encode(), arrival)
            except InputError as error:
                notes.add("refused messages", f"the first is on line {number:,}: {error}")
                continue
            notes.add("messages with no reading", f"the first is on line {number:,}", int(not readings))
            for field, value, time in readings:
                names.append(series_name(topic, field))
                values.append(value)
                times.append(arrival if time is None else time)
        columns = {"series": np.array(names, object), "value": np.array(values, np.float64)}
        return Batch(len(names), columns, block.progress, np.array(times, np.float64))

    def batches(wants: Mapping[str, Want]) -> Iterator[Batch]:
        return map(read, text.blocks())

    sample = Batch(0, {"series": np.empty(0, object), "value": np.empty(0)}, times=np.empty(0))
    return [Table(sample, batches, roles={"series": Role.KEY, "value": Role.SIGNAL}, settled=True)]
