from gatewatch.alerts.bell import Notifier
from gatewatch.model.alerts import Alert

__all__ = ["Alert", "Notifier"]
