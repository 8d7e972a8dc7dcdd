"""Messages into series: each field of each topic is a stream of one channel in the hub."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from streamsax.core.errors import InputError, ServiceError, SettingError
from streamsax.core.settings import DECLARED, Settings, as_text, same
from streamsax.mqtt.packets import RESENT, RETAINED
from streamsax.mqtt.repeats import Repeats
from streamsax.mqtt.topics import stream_name
from streamsax.service.feed import Feed
from streamsax.service.hub import Hub, Listener
from streamsax.service.store import StoreError
from streamsax.sources.payloads import Payloads, series_name

COUNTS = {
    "mqtt_bad_payloads": "bad payloads",
    "mqtt_messages_without_readings": "with no reading",
    "mqtt_retained_messages": "retained",
    "mqtt_own_messages": "of a bridge's own",
    "mqtt_repeated_readings": "repeated readings",
    "mqtt_late_readings": "late readings",
    "mqtt_refused_readings": "refused readings",
    "mqtt_clock_resets": "clock resets",
}
"""What was left out: each count's name in the hub's totals, and its words in the log."""

_SOURCE = "an MQTT topic"
_WIRE = b'{"type":"'
# Readings that are timed by their arrival, and came together, stay distinct and in order.
_INSTANT = 1e-6
# A new stream holds kilobytes more until it is committed.
_OPENED_AT_ONCE = 128
# A first symbol takes a whole segment, so the log shows at once that readings are understood.
_NAMED_SERIES = 5
_OWN_COUNTS = "late", "repeated", "resets"


class Series:
    __slots__ = ("arrived", "epoch", "feed", "time", "value")

    def __init__(self, feed: Feed) -> None:
        self.feed, self.arrived, self.time, self.value = feed, 0.0, math.nan, math.nan
        self.epoch = int(feed.epoch, 16)


class Intake(Listener):
    def __init__(
        self,
        hub: Hub,
        settings: Settings,
        log: logging.Logger,
        prefix: str,
        fields: Sequence[str] | None,
        max_series: int,
    ) -> None:
        self._hub, self._settings, self._log, self._max_series = hub, settings, log, max_series
        self._own_topics, self._totals = f"{prefix}/", hub.totals
        self._payloads, self._repeats = Payloads(fields), Repeats(hub.store)
        self._frame = np.empty((1, 1))
        self._series: dict[str, Series] = {}
        self._counted: dict[Feed, tuple[int, ...]] = {}
        self.feeds = {feed for feed in hub.feeds.values() if "source" in feed.notes}
        """The streams that are series, and not a websocket producer's."""

    def check_settings(self, afresh: bool) -> None:
        """Series of an earlier run must not quietly keep other settings than those asked for."""
        wanted = self._settings.changed()
        others = []
        for feed in sorted(self.feeds, key=lambda feed: feed.id):
            if feed.settings.changed() == wanted:
                feed.settings = self._settings
            else:
                others.append(feed)
        if others and not afresh:
            name, held, asked = next(
                (name, getattr(others[0].settings, name), getattr(self._settings, name))
                for name in DECLARED
                if not same(getattr(others[0].settings, name), getattr(self._settings, name))
            )
            raise SettingError(
                f"{len(others):,} series in {self._hub.store.folder} have {name}={as_text(held):.80}, not "
                f"{as_text(asked):.80}. Pass --afresh to forget what they have learnt, or another --state"
            )
        for feed in others:
            self._hub.delete(feed.name)

    def take(self, topic: str, payload: bytes, flags: int, arrived: float) -> None:
        """Only a failure of the store raises."""
        if flags & RETAINED:
            self._totals["mqtt_retained_messages"] += 1
        elif topic.startswith(self._own_topics) or (payload[:9] == _WIRE and _is_of_a_bridge(payload)):
            self._totals["mqtt_own_messages"] += 1
        else:
            try:
                readings = self._payloads.read(payload, arrived)
            except Exception as error:  # Whatever the cause: left unacknowledged, it would come for ever.
                self._totals["mqtt_bad_payloads"] += 1
                self._log.warning("bad payload on %.200r: %.300r", topic, str(error))
                return
            if not readings:
                self._totals["mqtt_messages_without_readings"] += 1
            # Opening a series can commit, and a commit must hold all of a message or none of it.
            placed = []
            for field, value, time in readings:
                name = series_name(topic, field)
                if series := self._series.get(name) or self._open(name):
                    placed.append((series, value, time))
            self._push(placed, payload, flags, arrived)

    def _push(
        self, readings: list[tuple[Series, float, float | None]], payload: bytes, flags: int, arrived: float
    ) -> None:
        hub, frame, was_seen = self._hub, self._frame, None
        hub.is_mid_message = True
        for series, value, time in readings:
            if time is None:
                is_bunched = series.arrived - 1 < arrived <= series.arrived
                series.arrived = series.arrived + _INSTANT if is_bunched else arrived
            else:
                if was_seen is None:
                    # Within one tick of a coarse clock, a value may truly come back.
                    was_seen = self._repeats.has_seen(series.epoch, time, payload) and (
                        flags & RESENT or time != series.time
                    )
                if was_seen or (time == series.time and value == series.value):
                    self._totals["mqtt_repeated_readings"] += 1
                    continue
                series.time, series.value, series.arrived = time, value, arrived
            frame[0, 0] = value
            try:
                hub.push(series.feed, frame, time, series.arrived)
            except InputError as error:
                self._refuse(series.feed.name, error)
        hub.is_mid_message = False

    def _open(self, series: str) -> Series | None:
        name = stream_name(series)
        feed = self._hub.feeds.get(name)
        if feed is None or feed not in self.feeds:
            try:
                feed = self._create(name, feed)
            except StoreError:
                raise
            except ServiceError as error:
                self._refuse(name, error)
                return None
        elif feed not in self._counted:
            self._counted[feed] = _counts_of(self._hub, feed)
        self._series[series] = found = Series(feed)
        return found

    def _create(self, name: str, namesake: Feed | None) -> Feed:
        if namesake and not namesake.is_blank:
            raise ServiceError("a websocket producer has a stream of that name")
        if len(self.feeds) >= self._max_series:
            raise ServiceError(f"there are {len(self.feeds):,} series already: see --max-series")
        feed = self._hub.open(name, self._settings)
        self._hub.call(feed, "note", "source", _SOURCE)
        self.feeds.add(feed)
        if len(self.feeds) <= _NAMED_SERIES:
            last = "; further ones are only counted" * (len(self.feeds) == _NAMED_SERIES)
            self._log.info("new series %r%s", name, last)
        if not len(self.feeds) % _OPENED_AT_ONCE:
            self._hub.commit()
        return feed

    def _refuse(self, name: str, why: Exception) -> None:
        self._totals["mqtt_refused_readings"] += 1
        self._log.warning("refused a reading for %r: %s", name, why)

    def replaced(self, old: Feed | None, new: Feed | None) -> None:
        if old in self.feeds:
            self.feeds.remove(old)
            self._counted.pop(old, None)
            known = self._series.pop(old.name, None)
            if known is None or "%" in old.name:
                self._series = {name: one for name, one in self._series.items() if one.feed is not old}

    def count(self) -> None:
        """Add to the totals what the streams have counted for themselves."""
        for series in self._series.values():
            if series.feed.stream and series.time == series.time:
                counts, before = _counts_of(self._hub, series.feed), self._counted.get(series.feed, (0, 0, 0))
                if counts != before:
                    self._counted[series.feed] = counts
                    late, repeated, resets = (
                        max(0, now - then) for now, then in zip(counts, before, strict=True)
                    )
                    self._totals.update(
                        mqtt_late_readings=late, mqtt_repeated_readings=repeated, mqtt_clock_resets=resets
                    )


def _counts_of(hub: Hub, feed: Feed) -> tuple[int, ...]:
    counts = hub.stream_of(feed).counts
    return tuple(counts[name] for name in _OWN_COUNTS)


def _is_of_a_bridge(payload: bytes) -> bool:
    """Two bridges with different prefixes must not feed on each other either."""
    kind, found, rest = payload[len(_WIRE) : 1200].partition(b'","stream":"')
    return bool(found) and kind.isalpha() and rest.partition(b'",')[2].startswith((b'"seq":', b'"epoch":'))
