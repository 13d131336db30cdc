"""From many tests to two verdicts, with the chance of a false alarm held over them all (Bonferroni)."""

from collections.abc import Sequence
from dataclasses import dataclass

from mismeasure.bayes.thresholds import FALSE_ALARMS

FIT, INDEPENDENCE = "fit", "independence"
FAILED = {
    FIT: "The model fits the data poorly",
    INDEPENDENCE: "The data contradict an independence that the model assumes",
}
PASSED = {FIT: "No test of the model's shape fails", INDEPENDENCE: "The data show no link that the model lacks"}
NOTHING_FURTHER = {
    FIT: "These data test the model's independences alone, not its shape.",
    INDEPENDENCE: "These data test the model's shape alone, not any independence.",
}
SUBJECTS = {FIT: "The model's fit", INDEPENDENCE: "Its independences"}


@dataclass(frozen=True, slots=True)
class Check:
    """`passed` is None where nothing could be checked."""

    name: str
    passed: bool | None
    message: str


@dataclass(frozen=True, slots=True)
class Test:
    """`finding` and `fix` are the words for its failure."""

    check: str
    p_value: float
    finding: str
    fix: str


def verdicts(tests: Sequence[Test]) -> list[Check]:
    if not tests:
        return unchecked("the model is saturated, or these data could show no fault in it")
    checks = []
    for name in (FIT, INDEPENDENCE):
        own = [test for test in tests if test.check == name]
        worst = min(own, key=lambda test: test.p_value, default=None)
        if worst and (adjusted := worst.p_value * len(tests)) < FALSE_ALARMS:
            size = f"= {adjusted:.1g}" if adjusted > 1e-16 else "< 1e-16"
            checks.append(Check(name, False, f"{FAILED[name]}: {worst.finding} (adjusted p {size}). {worst.fix}"))
        else:
            counted = f"{PASSED[name]} ({len(own)} test{'s' * (len(own) > 1)})."
            checks.append(Check(name, True, counted if own else NOTHING_FURTHER[name]))
    return checks


def unchecked(reason: str) -> list[Check]:
    return [Check(name, None, f"{subject} cannot be checked: {reason}.") for name, subject in SUBJECTS.items()]
