"""The websocket service: server, hub, store and access."""
