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


def table(figures: list[Record]) -> str:
    """Lay out figures in Markdown, with the misses in bold."""
    rows = [COLUMNS, ("---", "--:", "--:", "-", "---"), *map(describe, figures)]
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return text.replace("| missed |", "| **missed** |")


def setting(record: Record) -> str:
    """Say on what hardware, and with what libraries, a job ran."""
    facts = record["setting"]
    versions = ", ".join(map(" ".join, sorted(facts["versions"].items())))
    return (
        f"{facts['processor']}, {facts['system']}, cores: {facts['cores']}; {versions}"
    )
