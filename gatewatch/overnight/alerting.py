from gatewatch.alerts.bell import Notifier
from gatewatch.alerts.message import Alert

__all__ = ["Alert", "Notifier"]
