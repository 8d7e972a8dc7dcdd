"""Errors, split by who can put them right."""


class StreamsaxError(Exception):
    """The root of every error that streamsax raises on purpose."""


class InputError(StreamsaxError, ValueError):
    """The caller's frames, times, file or message cannot be used. Nothing was changed."""


class SettingError(InputError):
    """A setting is unknown, out of range, or at odds with another."""


class StateError(InputError):
    """Saved state is damaged, of another kind, or from a newer release."""


class ServiceError(StreamsaxError):
    """A server, broker or store cannot be reached or used."""
