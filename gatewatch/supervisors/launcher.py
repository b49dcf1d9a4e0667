"""Stands between gatewatch and a daemon while it starts, and then leaves it an orphan.

Run as a script. It prints the daemon's pid, then its exit status if it ends before standard input closes.
The daemon writes to this process's standard error.
"""

import os
import select
import signal
import subprocess


def main(command: str) -> None:
    # Ignored and blocked signals would be inherited, and the daemon could then not be stopped.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    daemon = subprocess.Popen(["/bin/sh", "-c", command], stdin=subprocess.DEVNULL, stdout=2, start_new_session=True)
    os.write(1, b"%d\n" % daemon.pid)
    while daemon.poll() is None:
        if select.select([0], [], [], 0.02)[0]:
            return
    os.write(1, b"%d\n" % daemon.returncode)


if __name__ == "__main__":
    main(os.environ.pop("GATEWATCH_START"))
