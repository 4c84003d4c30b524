"""Says in plain words what a comparison does and does not show."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dropstudy.analysis.ranking import MIN_SEEDS, Contest
from dropstudy.analysis.words import count, percent, setting_text


def recommend(best: Mapping[str, Any] | None, contest: Contest, axes: Sequence[str], pruned: int) -> str:
    if best is None:
        if contest.verdict == "diverged":
            return "Every seed of every cell diverged. Lower the learning rate or the noise."
        return "No cell has all its seeds, so none can be called best."
    sentences = [_choice(best, contest, setting_text(best, axes) or "the only setting"), _error(best)]
    sentences += _evidence(best, contest)
    if pruned:
        sentences.append(f"Not compared: {count(pruned, 'pruned cell')}.")
    return " ".join(sentences)


def several_datasets(number: int) -> str:
    return f"The cells are scored on {number} different test sets, so each has its own best cell and comparisons."


def _choice(best: Mapping[str, Any], contest: Contest, setting: str) -> str:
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
    return f"The best guess, by validation error, is {setting}."


def _error(best: Mapping[str, Any]) -> str:
    text = f"Its test error is {percent(best['test_error.mean'])}"
    if best["test_error.ci_low"] is None:
        text += " on one seed"
    else:
        span = f"{percent(max(0, best['test_error.ci_low']))} to {percent(min(1, best['test_error.ci_high']))}"
        text += f" (95% interval over {best['seeds']} seeds: {span})"
    if best["test_set.size"]:
        span = f"{percent(best['test_set.ci_low'])} to {percent(best['test_set.ci_high'])}"
        text += f". Measured on {count(best['test_set.size'], 'test example')}, the true error may be {span}"
    return f"{text}."


def _evidence(best: Mapping[str, Any], contest: Contest) -> Iterator[str]:
    others = len(contest.standing)
    rivals = "the other cell" if others == 1 else f"all {others:,} other cells"
    match contest.verdict:
        case "incomplete":
            yield "The study is not finished, so no winner is declared."
        case "diverged":
            yield "A diverged seed counts as 100% error. Lower the learning rate or the noise."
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
    parts += [f"clearly loses on test error to {better:,}"] * bool(better)
    if unclear == others:
        yield f"There is no clear winner: these seeds cannot tell it from {'any' if others > 1 else 'the'} other cell."
    else:
        yield f"There is no clear winner: of {count(others, 'other cell')}, it {' and '.join(parts)}."
    if better:
        yield "Validation and test data disagree, and choosing by test error would bias the figures."
    elif (contest.difference.high - contest.difference.low).max() < 1e-9:
        yield "Every seed gave the same differences, so only their signs count as evidence, and that takes more seeds."
    else:
        yield "More seeds and fewer cells both sharpen the test, so run the leading cells again with more seeds."
