"""Publish frames to a service and subscribe to its symbols, exactly once, from asyncio or a plain loop.

Both reconnect and resume by themselves. Neither loads numba.
"""

from streamsax.client.managing import delete, reset, streams
from streamsax.client.producer import AsyncProducer, Producer, publish
from streamsax.client.subscription import Subscription, subscribe

__all__ = ["AsyncProducer", "Producer", "Subscription", "delete", "publish", "reset", "streams", "subscribe"]
