"""`dropstudy plan`."""

import argparse
import json
from typing import Any

from dropstudy.analysis.words import count
from dropstudy.cli.options import Commands, add_command, add_study, definition_from, settings_from
from dropstudy.cli.place import add_store_or_server, connect, open_store, uses_server
from dropstudy.errors import NotFoundError


def register(commands: Commands) -> None:
    about = "count a study's trials and estimate its time, without training"
    parser = add_command(commands, "plan", about, plan)
    add_study(parser)
    parser.add_argument("--workers", type=int, metavar="N", help="as for run (default: this machine's cores)")
    add_store_or_server(parser)
    parser.add_argument("--json", action="store_true", help="print the plan as JSON")


def plan(options: argparse.Namespace) -> int:
    answer = connect(options).plan(definition_from(options)) if uses_server(options) else _plan_here(options)
    print(json.dumps(answer) if options.json else _in_words(answer))
    return 0


def _plan_here(options: argparse.Namespace) -> dict[str, Any]:
    from dropstudy.plan import plan
    from dropstudy.study import expand

    try:
        store = open_store(options)
    except NotFoundError:
        store = None
    study = expand(definition_from(options), store.datasets.contents() if store else {})
    return plan(store, study, settings_from(options)).model_dump()


def _in_words(plan: dict[str, Any]) -> str:
    from dropstudy.progress import duration

    def counted(key: str, noun: str) -> str:
        return count(plan[key], noun)

    cells = f"up to {counted('cells', 'point')}" if plan["search"] else counted("cells", "cell")
    lines = [
        f"Study {plan['name']!r}: {cells} × {counted('seeds', 'seed')} = {counted('trials', 'trial')}.",
        f"Stored already: {plan['stored']:,}. To train: {plan['to_train']:,}.",
    ]
    if plan["to_train"]:
        basis = f"from {counted('workloads_seen', 'stored workload')}"
        basis = basis if plan["workloads_seen"] else "a rough guess, since this store has no timings yet"
        lines.append(f"About {duration(plan['seconds'])} on {counted('workers', 'worker')} ({basis}).")
    return "\n".join(lines)
