"""The only code that touches stored files. docs/store.md describes the layout."""

from dropstudy.store.records import Cell, Counts, Owner, Role, Status, StudyRecord
from dropstudy.store.store import Store

__all__ = ["Cell", "Counts", "Owner", "Role", "Status", "Store", "StudyRecord"]
