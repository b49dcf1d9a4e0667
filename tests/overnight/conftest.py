from tests.support.overnight import watchers, webhook

__all__ = ["watchers", "webhook"]
