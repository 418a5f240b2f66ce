"""How often a verdict is wrong, on seeded simulated runs: `python -m tests.benchmarks.false_alarms`."""

import sys

from tests.support.simulation import HARMFUL, HARMLESS, false_alarms, power

ALARM_TRIALS, POWER_TRIALS = 300, 200
MOST_FALSE_ALARMS = 0.05


def main():
    alarms = []
    for name, story in HARMLESS.items():
        alarms.append(false_alarms(story, ALARM_TRIALS))
        print(f"| {name} | {alarms[-1]:.1%} |", flush=True)
    for name, (story, metric) in HARMFUL.items():
        print(f"| {name} | {power(story, metric, POWER_TRIALS):.0%} |", flush=True)
    return int(max(alarms) > MOST_FALSE_ALARMS)


if __name__ == "__main__":
    sys.exit(main())
