"""What a process uses."""

from pathlib import Path

from support import require


def usage(process="self"):
    """Megabytes of memory, and the number of threads."""
    status = Path("/proc", str(process), "status")
    require(status.exists(), "needs Linux's /proc")
    fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
    return int(fields["VmRSS"].split()[0]) // 1024, int(fields["Threads"])
