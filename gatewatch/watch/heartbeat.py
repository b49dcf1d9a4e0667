"""Tells an outside monitor that the watcher lives. The monitor raises the alarm when the beats stop."""

import http.client
import urllib.error
import urllib.request

from gatewatch import __version__
from gatewatch.config.overnight import AlertsConfig
from gatewatch.system.event_log import Log

_TIMEOUT = 10
_RETRY = 10.0


class Heartbeat:
    def __init__(self, config: AlertsConfig, log: Log) -> None:
        self._config, self._log = config, log
        self.watched = False
        """Set at each snapshot. A watcher that hangs must fall as silent as one that has died."""

    def step(self) -> float:
        if not self.watched:
            return 0.5
        self.watched = False
        if cause := ping(self._config.heartbeat):
            self._log("error", f"The heartbeat failed: {cause}")
            return min(_RETRY, self._config.heartbeat_every)
        return self._config.heartbeat_every


def ping(url: str) -> str:
    """Empty if it was answered, or else the cause, in words that hold nothing of the URL."""
    try:
        request = urllib.request.Request(url, headers={"User-Agent": f"gatewatch/{__version__}"})
        urllib.request.urlopen(request, timeout=_TIMEOUT).close()
    except urllib.error.HTTPError as error:
        error.close()
        return f"HTTP status {error.code}"
    except OSError as error:
        cause = getattr(error, "reason", error)
        return getattr(cause, "strerror", None) or ("no answer" if isinstance(cause, TimeoutError) else "no connection")
    except (ValueError, http.client.HTTPException):
        return "the URL or the answer is malformed"
    return ""
