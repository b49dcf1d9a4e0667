"""`make soak`: real clients on two hosts, under the dashboard and `watch`.

Counts must equal the hooks' own, and nothing may grow.
"""
