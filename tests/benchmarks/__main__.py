"""Run benchmarks by name, or all of them, each in a process of its own. Exits 1 if any misses a target."""

import subprocess
import sys

NAMES = (
    "ingest",
    "against_release",
    "size",
    "phoenix",
    "coding_agents",
    "memory",
    "queries",
    "commands",
    "pages",
    "migration",
    "scale",
    "rescan",
    "explorer",
    "false_alarms",
    "forecast",
    "alerts",
    "groups",
    "soak",
)


def main():
    names = sys.argv[1:] or NAMES
    if unknown := set(names).difference(NAMES):
        return f"There is no benchmark {', '.join(sorted(unknown))}: choose among {', '.join(NAMES)}."
    failed = []
    for name in names:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"]).returncode:
            failed.append(name)
    return f"Missed or failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
