"""Uploads a large CSV file to a real server, beside the time that Arrow alone takes to read it."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

sys.path.append(str(Path(__file__).parents[1]))

from harness import DROPSTUDY, Server, environment

import dropstudy


def write(path, rows, columns, categories):
    random, block = np.random.default_rng(0), 100_000
    with path.open("wb") as file:
        for start in range(0, rows, block):
            size = min(block, rows - start)
            table = {f"x{n}": random.normal(size=size).round(4) for n in range(columns - categories)}
            table |= {f"c{n}": random.choice(["red", "green", "blue", "grey"], size) for n in range(categories)}
            table["label"] = random.choice(["yes", "no", "maybe"], size)
            pyarrow.csv.write_csv(pa.table(table), file, pyarrow.csv.WriteOptions(include_header=not start))


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def upload(server, path):
    """The seconds that it takes, the server's growth in bytes, and the times of other requests meanwhile."""
    process, waits = psutil.Process(server.process.pid), []
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool, dropstudy.Client(server.url) as client:
        seconds = pool.submit(timed, lambda: client.add_dataset("large", path, "label"))
        while not seconds.done():
            waits.append(timed(lambda: server.client.get("/studies").raise_for_status()))
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    return seconds.result(), peak - before, waits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--categories", type=int, default=0, help="how many of the columns hold text")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(path := folder / "table.csv", options.rows, options.columns, options.categories)
        size, reads, uploads, commands = path.stat().st_size, [], [], []
        command = [*DROPSTUDY, "dataset", "add", path, "--label", "label", "--store", folder / "other"]
        with Server(folder / "store", folder / "log") as server:
            server.warm()
            for _ in range(3):
                reads.append(timed(lambda: pyarrow.csv.read_csv(path)))
                pa.default_memory_pool().release_unused()
                uploads.append(upload(server, path))
                commands.append(
                    timed(lambda: subprocess.run(command, env=environment(), check=True, capture_output=True))
                )
    seconds, growths, waits = zip(*uploads, strict=True)
    read, waits = statistics.median(reads), np.concatenate(waits)
    print(f"{size / 1e6:,.0f} MB; pyarrow.csv.read_csv takes {read:.2f} s. Medians of 3:")
    for door, each in (("HTTP", seconds), ("The command", commands)):
        print(f"{door}: {statistics.median(each):.2f} s, {statistics.median(each) / read:.2f}x")
    print(f"The server grows by at most {max(growths) / 1e6:,.0f} MB, {max(growths) / size:.2f}x the file")
    print(f"Other requests meanwhile: {np.median(waits) * 1e3:.0f} ms, and {waits.max() * 1e3:.0f} ms at worst")


if __name__ == "__main__":
    main()
