"""Figures as text, for the terminal and for the performance page."""

from benchmarks.tasks import Record

COLUMNS = ("Figure", "Measured", "Target", "Verdict", "Detail")


def describe(figure: Record) -> tuple[str, ...]:
    """Give one text for each of `COLUMNS`."""
    value, unit = figure["value"], figure["unit"]
    suffix = unit if unit in ("×", "%") else f" {unit}"
    measured = "the peer was stopped"
    if value is not None:
        decimals = 0 if value > 100 else 2 if unit == "%" or value < 10 else 1
        measured = f"{value:{'+' if unit == 'points' else ''},.{decimals}f}{suffix}"
    bounds = [("≥", figure["least"]), ("≤", figure["most"])]
    target = ", ".join(
        f"{sign} {at:,g}{suffix}" for sign, at in bounds if at is not None
    )
    verdict = {True: "met", False: "missed", None: ""}[figure["met"]]
    return figure["what"], measured, target, verdict, figure["detail"]
