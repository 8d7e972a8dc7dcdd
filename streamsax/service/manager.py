"""``/manage``: a websocket that resets and deletes streams, which no link or prefetch can do by accident."""

from streamsax.core.errors import InputError
from streamsax.protocol import messages
from streamsax.protocol.frames import loads
from streamsax.protocol.requests import check_name
from streamsax.service.connection import Connection, Peer


class Manager(Peer):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def received(self, message: bytes, is_text: bool) -> None:
        service = self._connection.service
        try:
            order = loads(message)
            if not isinstance(order, dict) or order.get("type") not in ("reset", "delete"):
                raise InputError('a message here is {"type": "reset" or "delete", "stream": NAME}')
            name = check_name(order.get("stream"))
            (service.hub.reset if order["type"] == "reset" else service.hub.delete)(name)
        except InputError as error:
            self._connection.send(messages.error("message", str(error)))
        else:
            service.log.info(
                "%s of stream %r, asked for by %s", order["type"], name, self._connection.address
            )
            self._connection.send(messages.dumps({"type": "done", "stream": name}))
