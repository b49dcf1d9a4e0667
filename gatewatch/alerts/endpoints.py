"""Where alerts go. A URL is itself a secret, so only its place in the config and its scheme are ever shown."""

import hashlib
import logging
import re
import threading
from urllib.parse import unquote

import apprise

from gatewatch.config import Config
from gatewatch.errors import ConfigError
from gatewatch.masking import safe
from gatewatch.model.alerts import Alert
from gatewatch.paths import Paths

_TYPES = {
    "stuck": apprise.NotifyType.FAILURE,
    "attention": apprise.NotifyType.WARNING,
    "cleared": apprise.NotifyType.SUCCESS,
    "test": apprise.NotifyType.INFO,
}


class _Complaints(logging.Handler):
    """Apprise tells why it failed only through its logger."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.first: dict[int, str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.first.setdefault(threading.get_ident(), record.getMessage())

    def take(self) -> str:
        return self.first.pop(threading.get_ident(), "")


_complaints = _Complaints()
logging.getLogger("apprise").addHandler(_complaints)
logging.getLogger("apprise").propagate = False


class Endpoint:
    def __init__(self, url: str, number: int) -> None:
        scheme = re.match(r"([A-Za-z][\w+.-]{0,20})://", url)
        self.label = f"URL {number} ({scheme[1]}://…)" if scheme else f"URL {number}"
        self.audience = hashlib.sha256(url.encode()).hexdigest()[:16]
        words = re.findall(r"[^/:@?&=#]{3,}", url.partition("://")[2] or url)
        self._secrets = sorted({*words, *map(unquote, words)}, key=len, reverse=True)
        # With a timeout of its own, Apprise would send on a thread that the exit has to wait for.
        asset = apprise.AppriseAsset(app_id="gatewatch", app_desc="gatewatch", async_mode=False, service_timeout=0)
        asset.image_url_mask = asset.image_url_logo = ""
        self._apprise = apprise.Apprise(asset=asset)
        _complaints.take()
        # Apprise knows some services by their web address. Any other is taken for a plain webhook.
        self.usable = self._apprise.add(url) or self._apprise.add(re.sub("^http(s?)://", r"json\1://", url))
        self.problem = "" if self.usable else self._complaint()

    def send(self, alert: Alert) -> str:
        """Empty if it was delivered, or else the cause."""
        _complaints.take()
        delivered = self._apprise.notify(
            alert.body or alert.title, alert.title, _TYPES[alert.level], body_format=apprise.NotifyFormat.TEXT.value
        )
        return "" if delivered else self._complaint() or "the service refused it"

    def _complaint(self) -> str:
        text = re.sub(r"\w+://\S+", "the URL", _complaints.take())
        for secret in self._secrets:
            text = text.replace(secret, "…")
        return safe(text)


def open_endpoints(paths: Paths, config: Config) -> list[Endpoint]:
    urls = config.alerts.urls
    endpoints = [Endpoint(url, urls.index(url) + 1) for url in dict.fromkeys(urls)]
    for endpoint in endpoints:
        if not endpoint.usable:
            raise ConfigError(
                f"{paths.config_file}: `alerts.urls`: Apprise cannot use {endpoint.label}: "
                f"{endpoint.problem or 'it is malformed'}; write one such as ntfy://TOPIC or json://HOST:PORT/PATH"
            )
    return endpoints
