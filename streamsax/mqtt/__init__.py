"""The MQTT bridge: readings from a broker into a hub, and the hub's symbols back to the broker.

A message comes through `link`, waits a tick in `inbox`, is made into series by `intake`, and is acknowledged
by `bridge` once the hub has committed it. Symbols leave through `outbox`.
"""
