"""Real git repositories and worktrees."""

import subprocess


def git(folder, *words):
    identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *words], check=True, capture_output=True)


def repository(folder):
    """Whatever the folder holds is committed on `main`."""
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


def worktree(main, folder, branch):
    git(main, "worktree", "add", "-b", branch, folder)
    return folder
