import pytest
from tables import as_bytes

from dropstudy.store import Store
from dropstudy.study import expand
from dropstudy.tables.options import Options
from dropstudy_trainer import data


class Shop:
    """A store that takes tables from memory."""

    def __init__(self, folder):
        self.folder, self.store = folder, Store(str(folder / "store"))

    def add(self, content, name="t", test=None, label="species", **options):
        paths = [self.folder / "file", self.folder / "test"][: 1 + (test is not None)]
        for path, each in zip(paths, (content, test), strict=False):
            path.write_bytes(as_bytes(each))
        return self.store.datasets.add(name, paths[0], Options.of({"label": label} | options), *paths[1:])

    def study(self, **changes):
        return expand({"dataset": "t", "architecture": {"hidden": [4]}} | changes, self.store.datasets.contents())

    def load(self, seed=0, **changes):
        return data.load(self.study(**changes).cells[0].with_seed(seed).dataset)

    def files(self):
        return sorted(str(path.relative_to(self.folder / "store")) for path in self.folder.glob("store/*/*"))


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)
