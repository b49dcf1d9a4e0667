"""Tools for working on gatewatch. They are not shipped."""
