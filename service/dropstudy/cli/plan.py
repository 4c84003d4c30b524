"""`dropstudy plan`."""

import argparse
import json
from typing import Any

from dropstudy.cli.options import Commands, add_study, definition_from, settings_from
from dropstudy.cli.remote import add_store_or_server, connect, existing_store, uses_server


def register(commands: Commands) -> None:
    about = "count a study's trials and estimate its time, without training"
    parser = commands.add_parser("plan", help=about, description=f"{about.capitalize()}.")
    add_study(parser)
    parser.add_argument("--workers", type=int, metavar="N", help="as for run (default: this machine's cores)")
    add_store_or_server(parser)
    parser.add_argument("--json", action="store_true", help="print the plan as JSON")
    parser.set_defaults(handler=plan)


def plan(options: argparse.Namespace) -> int:
    answer = connect(options).plan(definition_from(options)) if uses_server(options) else _plan_here(options)
    print(json.dumps(answer) if options.json else _in_words(answer))
    return 0


def _plan_here(options: argparse.Namespace) -> dict[str, Any]:
    from dropstudy.plan import plan

    return plan(existing_store(options), definition_from(options), settings_from(options)).model_dump()


def _in_words(plan: dict[str, Any]) -> str:
    from dropstudy.progress import duration

    def count(key: str, noun: str) -> str:
        return f"{plan[key]:,} {noun}{'' if plan[key] == 1 else 's'}"

    cells = f"up to {count('cells', 'point')}" if plan["search"] else count("cells", "cell")
    lines = [
        f"Study {plan['name']!r}: {cells} × {count('seeds', 'seed')} = {count('trials', 'trial')}.",
        f"Stored already: {plan['stored']:,}. To train: {plan['to_train']:,}.",
    ]
    if plan["to_train"]:
        basis = f"from {count('workloads_seen', 'stored workload')}"
        basis = basis if plan["workloads_seen"] else "a rough guess, since this store has no timings yet"
        lines.append(f"About {duration(plan['seconds'])} on {count('workers', 'worker')} ({basis}).")
    return "\n".join(lines)
