"""Lets the operator answer a prompt from outside, through a PermissionRequest hook that waits."""
