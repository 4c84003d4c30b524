"""A Tune trial that stays on its worker and trains whatever stacks it is sent."""

from __future__ import annotations

import asyncio
import gc
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import ray
from ray import tune

from dropstudy.engine.messages import Joined, Order, build


class StudyWorker(tune.Trainable):
    """Each step carries out one order and returns its report, except the first, which returns `Joined`."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{"CPU": 1, "GPU": config["gpus"]}])

    def setup(self, config: dict[str, Any]) -> None:
        self._orders: SimpleQueue[Order] = SimpleQueue()
        self._thread = ThreadPoolExecutor(1)  # Always the same one, since torch keeps some settings per thread.
        self._actor = ray.get_runtime_context().current_actor
        self._node = ray.get_runtime_context().get_node_id()

    async def receive(self, order: Order) -> None:
        self._orders.put(order)

    async def train(self) -> Any:
        """Tune's step, off the actor's event loop, so that an idle worker waits for `receive` without polling."""
        return await asyncio.wrap_future(self._thread.submit(super().train))

    def step(self) -> dict[str, Any]:
        if self.iteration == 0:
            return self._join()
        order = self._orders.get()
        if order.retire:
            return {"done": True}
        if order.start:
            order.start.dataset = ray.get(order.start.dataset)
        return {"event": self._bench.carry_out(order)}

    def _join(self) -> dict[str, Any]:
        host = socket.gethostname()
        if (ours := build()) != self.config["build"]:
            rule = f"the driver has dropstudy {self.config['build']}, but a worker on {host} has {ours}"
            return {"refusal": f"{rule}; install the same version on every node", "done": True}
        gc.disable()  # Collections would walk all that torch and Numba import, now and later.
        try:
            from dropstudy.engine.bench import Bench

            self._bench = Bench(self.config["gpus"])
        except Exception as error:
            cause = "".join(traceback.format_exception_only(error)).strip()
            return {"refusal": f"a worker on {host} cannot start: {cause}", "done": True}
        gc.freeze()
        gc.enable()
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        cores = next(int(node["Resources"]["CPU"]) for node in nodes if node["NodeID"] == self._node)
        event = Joined(self.trial_id, self._node, host, cores, self._bench.gpu_bytes, self._bench.warning)
        return {"event": event, "actor": self._actor}
