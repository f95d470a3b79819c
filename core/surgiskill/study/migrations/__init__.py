"""The study's format. Change it only by adding a module here: old studies must keep opening."""

import importlib
import pkgutil

from sqlite_utils import Migrations

migrations = Migrations("surgiskill")

for _name in sorted(each.name for each in pkgutil.iter_modules(__path__) if each.name != "sql"):
    migrations(name=_name)(importlib.import_module(f"{__name__}.{_name}").migrate)
