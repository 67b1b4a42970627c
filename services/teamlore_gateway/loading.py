"""Fill the registry by importing every module that declares operations."""

import importlib
import pkgutil

from teamlore_gateway import dialects, operations


def load_operations() -> None:
    for package in (operations, dialects):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
