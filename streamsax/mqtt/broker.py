"""Where a broker is, and how to log in to it."""

import ssl
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from streamsax.core.errors import SettingError

_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True, slots=True)
class Broker:
    host: str
    port: int
    tls: ssl.SSLContext | None = None
    username: str | None = None
    password: bytes | None = field(default=None, repr=False)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"

    @classmethod
    def at(
        cls,
        url: str,
        username: str | None = None,
        password: bytes | None = None,
        ca_file: str | None = None,
        cert: str | None = None,
        key: str | None = None,
    ) -> "Broker":
        # No error repeats the URL, which may hold a password.
        if "@" in url:
            raise SettingError(
                "a URL on the command line is seen by every user of this machine, so it cannot hold "
                "credentials: set STREAMSAX_MQTT_USERNAME and STREAMSAX_MQTT_PASSWORD"
            )
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            usual = _PORTS[parts.scheme]
            host, port = parts.hostname or "", usual if parts.port is None else parts.port
            if not host.encode("idna") or not host.isprintable() or not port:
                raise ValueError
        except (ValueError, KeyError):
            raise SettingError(
                "the broker's URL must be mqtt://HOST[:PORT], or mqtts://HOST[:PORT] for TLS"
            ) from None
        if parts.path.strip("/") or parts.query or "#" in url:
            raise SettingError("the broker's URL ends with its host or port: give topics with --topic")
        if password is not None and username is None:
            raise SettingError("a password needs a user: set STREAMSAX_MQTT_USERNAME, or pass --username")
        if not (username or "").isprintable() or len(username or "") > 4096 or len(password or b"") > 65535:
            raise SettingError("the user's name must be printable, and it and the password fit for MQTT")
        if parts.scheme == "mqtt" and (ca_file or cert or key):
            raise SettingError("certificates are for TLS, so the broker's URL must start with mqtts://")
        return cls(
            host, port, _tls(ca_file, cert, key) if parts.scheme == "mqtts" else None, username, password
        )


def _tls(ca_file: str | None, cert: str | None, key: str | None) -> ssl.SSLContext:
    if key and not cert:
        raise SettingError("--client-key needs --client-cert")
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise SettingError(f"cannot load the authority's certificate {ca_file}: {error.strerror}") from None
    try:
        if cert:
            context.load_cert_chain(cert, key)
    except OSError as error:
        raise SettingError(f"cannot load {cert} and its key: {error.strerror}") from None
    return context
