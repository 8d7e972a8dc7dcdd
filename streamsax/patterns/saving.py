"""What `Words` and `Surprise` share: their state as bytes."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from streamsax.core import state


class Saveable(ABC):
    _kind: ClassVar[str]
    _settings: ClassVar[tuple[str, ...]]
    """The constructor's parameters, which are attributes too."""

    _names: tuple[str, ...] = ()
    """Of the channels, by which dicts and data frames are taken."""

    @abstractmethod
    def save(self) -> state.State: ...

    @abstractmethod
    def load(self, saved: state.State) -> None: ...

    def to_bytes(self) -> bytes:
        """All the state, versioned and checksummed."""
        settings = {name: getattr(self, name) for name in self._settings}
        if self._names:
            settings["channels"] = list(self._names)
        return state.pack(self._kind, {"settings": settings, **self.save()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with state.unpack(cls._kind, data) as saved:
            again = cls(**saved["settings"])
            again.load(saved)
        return again

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"{self._kind}({', '.join(f'{name}={getattr(self, name)}' for name in self._settings)})"
