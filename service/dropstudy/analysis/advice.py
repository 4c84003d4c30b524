"""Says in plain words what a comparison does and does not show."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dropstudy.analysis.ranking import MIN_SEEDS, Contest
from dropstudy.analysis.words import count, percent, setting_text
from dropstudy_trainer.objectives import Objective


def recommend(
    best: Mapping[str, Any] | None, contest: Contest, objective: Objective, axes: Sequence[str], pruned: int
) -> str:
    if best is None:
        if contest.verdict == "diverged":
            return "Every seed of every cell diverged. Lower the learning rate or the noise."
        return "No cell has all its seeds, so none can be called best."
    sentences = [
        _choice(best, contest, objective, setting_text(best, axes) or "the only setting"),
        _score(best, objective),
    ]
    sentences += _evidence(best, contest, objective)
    if pruned:
        sentences.append(f"Not compared: {count(pruned, 'pruned cell')}.")
    return " ".join(sentences)


def several_datasets(number: int) -> str:
    return f"The cells are scored on {number} different test sets, so each has its own best cell and comparisons."


def _choice(best: Mapping[str, Any], contest: Contest, objective: Objective, setting: str) -> str:
    match contest.verdict:
        case "winner":
            return f"Use {setting}."
        case "incomplete":
            return f"Best so far: {setting}."
        case "one_cell":
            return f"Only one cell ran to the end: {setting}."
        case "diverged":
            diverged = f"{best['diverged']} of {best['seeds']}"
            return f"Every cell has a seed that diverged. The least affected is {setting}, with {diverged}."
    return f"The best guess, by validation {objective.title}, is {setting}."


def _score(best: Mapping[str, Any], objective: Objective) -> str:
    def span(name: str) -> str:
        low, high = max(0, best[f"{name}.ci_low"]), min(objective.worst, best[f"{name}.ci_high"])
        return f"{objective.text(low)} to {objective.text(high)}"

    text = f"Its test {objective.title} is {objective.text(best[f'{objective.test}.mean'])}"
    if best[f"{objective.test}.ci_low"] is None:
        text += " on one seed"
    else:
        runs = "trials" if best.get("dataset.folds") else "seeds"
        text += f" (95% interval over {best['seeds']} {runs}: {span(objective.test)})"
    if best["test_set.size"] and best["test_set.ci_low"] is not None:
        examples = count(best["test_set.size"], "test example")
        text += f". Measured on {examples}, the true {objective.title} may be {span('test_set')}"
    if objective.name != "error":
        text += f". Its plain error is {percent(best['test_error.mean'])}"
    if objective.name != "error" or best.get("dataset.content"):
        text += f". Always answering the commonest class has an error of {percent(best['majority_error.mean'])}"
    return f"{text}."


def _evidence(best: Mapping[str, Any], contest: Contest, objective: Objective) -> Iterator[str]:
    others = len(contest.standing)
    rivals = "the other cell" if others == 1 else f"all {others:,} other cells"
    match contest.verdict:
        case "incomplete":
            yield "The study is not finished, so no winner is declared."
        case "diverged":
            yield f"A diverged seed's {objective.title} counts as {objective.text(objective.worst)}."
            yield "Lower the learning rate or the noise."
        case "too_few_seeds":
            yield f"With {count(best['seeds'], 'seed')} there are too few seeds to tell a real difference from luck."
            yield f"A test needs {MIN_SEEDS}; set seeds to 5 or more, and only the new trials are trained."
        case "winner":
            yield f"It beats {rivals} by more than seeds vary."
            if contest.difference.mean.min() < 2 * (best["test_set.standard_error"] or 0):
                yield "The narrowest lead is within two standard errors of the test set, so other data may reverse it."
        case "no_clear_winner":
            yield from _doubts(contest)


def _doubts(contest: Contest) -> Iterator[str]:
    others, better = len(contest.standing), contest.standing.count("better")
    worse, unclear = contest.standing.count("worse"), contest.standing.count("unclear")
    parts = [f"clearly beats {worse:,}"] * bool(worse) + [f"cannot be told from {unclear:,}"] * bool(unclear)
    parts += [f"clearly loses on the test set to {better:,}"] * bool(better)
    if unclear == others:
        yield f"There is no clear winner: these seeds cannot tell it from {'any' if others > 1 else 'the'} other cell."
    else:
        yield f"There is no clear winner: of {count(others, 'other cell')}, it {' and '.join(parts)}."
    if better:
        yield "Validation and test data disagree, and choosing by the test set would bias the figures."
    elif (contest.difference.high - contest.difference.low).max() < 1e-9:
        yield "Every seed gave the same differences, so only their signs count as evidence, and that takes more seeds."
    else:
        yield "More seeds and fewer cells both sharpen the test, so run the leading cells again with more seeds."
