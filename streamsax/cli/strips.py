"""Symbols in a terminal: a strip of coloured letters for each channel, redrawn in place."""

import os
import shutil
import sys
from collections import deque
from functools import cache
from string import ascii_letters
from typing import Any

from streamsax.cli.terminal import printable

# Viridis, in the terminal's 256 colours: it reads the same to the colour-blind.
_SCALE = (53, 54, 60, 61, 67, 31, 30, 36, 71, 77, 113, 149, 184, 226)
_WIDEST = 400
_GAP = -1


@cache
def _cell(symbol: int | None, alphabet: int, coloured: bool) -> str:
    if symbol is None or symbol == _GAP:
        return "_" if symbol is None else "|"
    letter = ascii_letters[symbol] if alphabet <= len(ascii_letters) else str(symbol * 10 // alphabet)
    shade = round(symbol / (alphabet - 1) * (len(_SCALE) - 1))
    return (
        f"\x1b[48;5;{_SCALE[shade]};38;5;{16 if shade > 6 else 255}m{letter}\x1b[0m" if coloured else letter
    )


class _Strip:
    def __init__(self, description: dict[str, Any]) -> None:
        self.channels: list[str] = description["channels"]
        self.alphabet: int = description["alphabet"]
        self.rows: deque[list[int | None]] = deque(maxlen=_WIDEST)
        self.latest: dict[str, Any] = {}
        self.notice = ""

    def lines(self, name: str, width: int, height: int, coloured: bool) -> list[str]:
        count = len(self.channels)
        status = [f"{height - 1} of " * (count >= height) + f"{count} channel{'s' * (count > 1)}"]
        status += [f"segment {self.latest['seq'] + len(self.latest['symbols']) - 1:,}"] if self.latest else []
        status += [self.notice]
        status += ["warming up"] * (self.latest.get("warming") == len(self.latest.get("symbols", ())))
        lines = [printable("  ".join([name, *filter(None, status)]))[:width]]
        margin = min(16, max(map(len, self.channels)))
        rows = list(self.rows)[-max(1, width - margin - 7) :]
        for index, channel in enumerate(self.channels[: height - 1]):
            cells = "".join(_cell(row[index], self.alphabet, coloured) for row in rows)
            flat = " flat" * (channel in self.latest.get("flat", ()))
            lines.append(f"{printable(channel)[:margin]:>{margin}} {cells}{flat}")
        return lines


class Strips:
    def __init__(self, awaited: str = "a stream") -> None:
        self.is_connected = True
        self._awaited = awaited
        self._strips: dict[str, _Strip] = {}
        self._drawn, self._size = 0, shutil.get_terminal_size()

    def take(self, message: dict[str, Any]) -> None:
        kind, name = message["type"], message.get("stream", "")
        if kind == "stream":
            self._strips[name] = _Strip(message)
        elif kind == "deleted":
            self._strips.pop(name, None)
        elif strip := self._strips.get(name):
            if kind == "symbols":
                strip.rows += message["symbols"]
                strip.latest = message
            elif kind == "gap":
                strip.rows.append([_GAP] * len(strip.channels))
            if kind in ("gap", "marker", "anomaly", "drift"):
                detail = message.get("label") or message.get("reason") or message.get("channel", "")
                strip.notice = f"{kind} at {message['seq']:,}: {detail}"

    def start_below(self) -> None:
        """Others have written to the terminal, so what was drawn is no longer just above the cursor."""
        self._drawn = 0

    def draw(self) -> None:
        width, height = size = shutil.get_terminal_size()
        lines: list[str] = []
        for shown, (name, strip) in enumerate(self._strips.items()):
            if len(lines) >= height - 3:
                lines.append(f"and {len(self._strips) - shown:,} more streams")
                break
            lines += strip.lines(name, width - 1, height - 2 - len(lines), not os.environ.get("NO_COLOR"))
        lines = lines or [printable(f"waiting for {self._awaited}")]
        lines += ["disconnected: trying again"] * (not self.is_connected)
        # Lines are not wrapped meanwhile, so that wide characters cannot throw the count off.
        back = f"\x1b[{self._drawn}F" if self._drawn else ""
        if size != self._size:  # The terminal has wrapped what was drawn in a way of its own.
            back, self._size = "\x1b[H", size
        sys.stdout.write(f"\x1b[?7l{back}" + "".join(f"{line}\x1b[K\n" for line in lines) + "\x1b[J\x1b[?7h")
        sys.stdout.flush()
        self._drawn = len(lines)
