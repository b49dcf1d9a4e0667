"""The shim, which stands between a client and a hook: its scripts, its rules, and the grants that it carries out."""
