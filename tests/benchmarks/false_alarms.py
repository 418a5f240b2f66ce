"""How often a comparison is wrong, on seeded simulated runs: `python -m tests.benchmarks.false_alarms`."""

import sys

from tests.support.simulation import false_alarms, power

SIZES = ((30, 30), (300, 300), (1000, 1000), (1000, 30))
ALARM_TRIALS, POWER_TRIALS = 1000, 200
MOST_FALSE_ALARMS = 0.05


def main():
    alarms = [false_alarms(ALARM_TRIALS, sizes) for sizes in SIZES]
    shift = {"baseline": {"slow_share": 0.2}, "candidate": {"slow_share": 0.7}}
    shifted = false_alarms(ALARM_TRIALS // 2, (1000, 1000), **shift)
    print("Runs a side:", *(f"{before}/{after}" for before, after in SIZES))
    print("False alarms:", *(f"{share:.1%}" for share in alarms))
    print("Power, +35% latency, heavy tails:", *(f"{power(POWER_TRIALS, sizes):.0%}" for sizes in SIZES))
    steady = (power(POWER_TRIALS, sizes, spread=0.5, tail=0) for sizes in SIZES)
    print("Power, +35% latency, steady:", *(f"{share:.0%}" for share in steady))
    print(f"False alarms when only the traffic mix shifts, 1000/1000: {shifted:.1%}")
    return int(max(*alarms, shifted) > MOST_FALSE_ALARMS)


if __name__ == "__main__":
    sys.exit(main())
