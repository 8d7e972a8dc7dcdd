"""The bridge itself: it stays connected, and acknowledges a message only once the hub has committed it."""

import asyncio
import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from streamsax.core.errors import ServiceError
from streamsax.core.settings import Settings
from streamsax.mqtt.broker import Broker
from streamsax.mqtt.inbox import BACKLOG, Batch, Inbox
from streamsax.mqtt.intake import COUNTS, Intake
from streamsax.mqtt.link import VERSIONS, Link, Unspoken
from streamsax.mqtt.outbox import Outbox
from streamsax.mqtt.packets import Message
from streamsax.mqtt.session import Session
from streamsax.service.limits import check_size
from streamsax.service.logs import limited_log
from streamsax.service.server import Service
from streamsax.service.store import StoreError

REPORT_SECONDS = 60
RECONNECT_SECONDS = 5
# After a connection is made, a backlog gets this long to arrive before silence closes any segment.
SETTLING_SECONDS = 5
PARTING_SECONDS = 3
_TEND_SECONDS = 0.2
_COUNT_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Options:
    """The command's own. docs/mqtt.md says what each means."""

    broker: Broker
    filters: Sequence[str]
    prefix: str
    fields: Sequence[str] | None
    max_series: int
    means: bool
    afresh: bool
    client_id: str | None
    version: str | None


class Bridge:
    def __init__(self, service: Service, settings: Settings, options: Options) -> None:
        check_size(settings)
        self._service, self._hub, self._options = service, service.hub, options
        self._loop, self._log = asyncio.get_running_loop(), limited_log("streamsax.mqtt")
        hub, prefix = service.hub, options.prefix
        self._intake = Intake(hub, settings, self._log, prefix, options.fields, options.max_series)
        self._outbox = Outbox(hub, self._log, prefix, options.means)
        hub.listeners += [self._intake, self._outbox]
        self._intake.check_settings(options.afresh)
        self._session = Session(hub.store, options.filters, options.client_id)
        self._link: Link | None = None
        self._is_taking = True
        self._inbox = Inbox(self._take, may_rest=lambda: not self._outbox.awaits_receipts)
        self._heard_at = self._settled_at = 0.0
        hub.upkeep.has_heard = self._has_heard
        names = "mqtt_messages", "mqtt_published", "mqtt_refused_publications", "mqtt_disconnections"
        hub.totals.update(dict.fromkeys([*names, *COUNTS], 0))

    async def run(self, on_ready: Callable[[], object]) -> None:
        """Until the service stops. Only at first is it an error that the broker cannot be used."""
        serving = asyncio.create_task(self._service.run())
        jobs = asyncio.create_task(self._stay_connected(on_ready)), asyncio.create_task(self._tend())
        try:
            done, _ = await asyncio.wait([serving, *jobs], return_when=asyncio.FIRST_COMPLETED)
            self._inbox.end_tick()
            self._is_taking = False
            self._service.stop()
            await serving
            for job in done:
                job.result()
            await self._part()
        finally:
            for job in jobs:
                job.cancel()

    async def _part(self) -> None:
        """Let the last symbols reach the broker, so that the next run need not send them again."""
        give_up_at = time.monotonic() + PARTING_SECONDS
        while self._link and not self._outbox.is_empty and time.monotonic() < give_up_at:
            await asyncio.sleep(0.01)
        if self._service.has_failed:
            return
        self._outbox.tend()
        self._hub.save_all()
        self._report()
        if link := self._link:
            self._outbox.attach(None)
            link.disconnect()
            await asyncio.wait([link.ended], timeout=1)

    async def _stay_connected(self, on_ready: Callable[[], object]) -> None:
        link = await self._connect()
        on_ready()
        while True:
            began, why = time.monotonic(), await asyncio.shield(link.ended)
            self._link = None
            self._outbox.attach(None)
            if not self._is_taking:
                return
            self._hub.totals["mqtt_disconnections"] += 1
            self._log.warning("lost the broker, and will connect again: %s", why)
            # A connection that ends at once, as when another client has our id, earns no haste.
            for attempt in itertools.count(0 if time.monotonic() - began > 1 else 3):
                await asyncio.sleep(min(RECONNECT_SECONDS, 0.1 * 2 ** min(attempt, 10)))
                try:
                    link = await self._connect()
                    break
                except StoreError:
                    raise
                except ServiceError as error:
                    self._log.warning("will try again: %s", error)
            lost = ", which had forgotten the session and any messages that waited" * (not link.was_resumed)
            self._log.info("connected again to the broker%s", lost)

    async def _connect(self) -> Link:
        versions = [self._options.version] if self._options.version else list(VERSIONS)
        for version in versions[:-1]:
            try:
                return await self._connect_with(version)
            except Unspoken:
                continue
        return await self._connect_with(versions[-1])

    async def _connect_with(self, version: str) -> Link:
        link = Link(self._options.broker, self._session, version, self._received, self._outbox.delivered)
        self._settled_at = time.time() + SETTLING_SECONDS * bool(self._hub.feeds)
        try:
            await link.connect()
            for weak in await link.subscribe():
                self._log.warning("the broker grants %r only QoS 0, so a crash can lose its messages", weak)
        except BaseException:
            link.abort()
            raise
        self._link = link
        self._outbox.attach(link)
        return link

    def _received(self, link: Link, messages: list[Message], acknowledgement: bytes) -> None:
        self._outbox.send()
        if not self._is_taking:
            return
        if not messages and self._inbox.is_empty:
            self._note_heard(time.time())
        self._inbox.add(link, messages, acknowledgement)

    def _take(self, batches: list[Batch], count: int) -> None:
        if self._service.has_failed:
            return
        take = self._intake.take
        try:
            for link, messages, acknowledgement, since, until in batches:
                # Spread out, so that each reading that is timed by its arrival keeps its weight.
                spacing = (until - since) / len(messages)
                for number, (topic, payload, flags) in enumerate(messages, 1):
                    take(topic, payload, flags, since + number * spacing)
                    if not number % BACKLOG:
                        self._hub.commit()
                self._hub.after_commit(partial(link.acknowledge, acknowledgement))
            self._hub.commit()
        except StoreError as error:
            self._service.fail(error)
        self._hub.totals["mqtt_messages"] += count
        if count < BACKLOG:
            self._note_heard(batches[-1].until)

    def _note_heard(self, when: float) -> None:
        if self._link and when >= self._settled_at:
            self._heard_at = when

    def _has_heard(self, until: float) -> bool:
        """A sensor is silent only if the broker is not. Otherwise its readings may be waiting there."""
        if self._heard_at < until and self._link:
            self._link.ping()
        return self._heard_at >= until

    async def _tend(self) -> None:
        reported = self._hub.totals["mqtt_messages"]
        for turn in itertools.count(1):
            await asyncio.sleep(_TEND_SECONDS)
            if self._service.has_failed:
                continue
            if self._link:
                self._link.keep_alive()
            try:
                self._outbox.tend()
            except StoreError as error:
                self._service.fail(error)
            if turn % round(_COUNT_SECONDS / _TEND_SECONDS) == 0:
                self._intake.count()
            if (
                turn % round(REPORT_SECONDS / _TEND_SECONDS) == 0
                and self._hub.totals["mqtt_messages"] > reported
            ):
                reported = self._hub.totals["mqtt_messages"]
                self._report()

    def _report(self) -> None:
        self._intake.count()
        totals = self._hub.totals
        left_out = [f"{totals[name]:,} {words}" for name, words in COUNTS.items() if totals[name]]
        summary = (
            f"{totals['mqtt_messages']:,} messages in, {totals['mqtt_published']:,} out, "
            f"{len(self._intake.feeds):,} series"
        )
        self._log.info("%s", "; ".join([summary, *left_out]))
