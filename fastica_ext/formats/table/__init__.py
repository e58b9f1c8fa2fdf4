"""Tables in, tables out: separate a table's signals, and write it again without some sources."""

from ..._models import load
from .removal import remove
from .separation import TableSeparation, separate

__all__ = ["TableSeparation", "load", "remove", "separate"]
