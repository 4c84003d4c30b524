"""The child process that talks to Ray: `python -m dropstudy.engine.driver SOCKET`, in its scratch folder."""

import gc
import os
import sys
import threading
from importlib import import_module
from pathlib import Path

import psutil

from dropstudy.engine import launcher
from dropstudy.engine.link import Link, crash, end
from dropstudy.settings import cores

_VITAL = ("gcs_server", "raylet")


def _start_embedded_ray(scratch: Path) -> None:
    """Ray's processes inherit the guard. The driver then gets its own home back, for data and cloud credentials."""
    home = Path.home()
    os.environ.update(launcher.guard(scratch))
    import ray

    # Ray starts three helpers that a private head has no use for, and `ray.init` has no option against them. They
    # cost two seconds and 270 MB. Should Ray rename these methods, the helpers start again, still under the guard.
    for helper in ("start_monitor", "start_api_server", "start_log_monitor"):
        setattr(ray._private.node.Node, helper, lambda *_, **__: None)
    # Likewise, its agent then loads no web server and listens for no jobs.
    ray._private.utils.get_dashboard_dependency_error = ImportError
    # `ray.init` mostly waits for other processes, so the slowest of Tune's imports runs beside it.
    importing = threading.Thread(target=import_module, args=["pandas"])
    importing.start()
    ray.init(address="local", num_cpus=cores(), include_dashboard=False, log_to_driver=False, _temp_dir=str(scratch))
    importing.join()
    os.environ["HOME"] = str(home)
    for process in psutil.Process().children():
        if process.name() in _VITAL:
            threading.Thread(target=_share_fate, args=[process], daemon=True).start()


def _share_fate(process: psutil.Process) -> None:
    """Without its head, a driver would hang for a minute before it gave up."""
    name = process.name()
    process.wait()
    end(1, f"Ray's {name} has died")


def main() -> None:
    link = Link(int(sys.argv[1]))
    gc.disable()  # Collections would add a fifth to the imports below.
    threading.excepthook = lambda _: crash()
    try:
        if link.settings.ray_address:
            import ray

            ray.init(address=link.settings.ray_address, log_to_driver=False)
        else:
            _start_embedded_ray(link.scratch)
        from dropstudy.engine.pool import run

        gc.freeze()
        gc.enable()
        run(link)
    except BaseException:
        crash()


if __name__ == "__main__":
    main()
