"""Every operation. Importing a module registers its own."""

import importlib
import pkgutil

from teamlore_gateway import dialects

for _path, _name in ((__path__, __name__), (dialects.__path__, dialects.__name__)):
    for _module in pkgutil.walk_packages(_path, f"{_name}."):
        importlib.import_module(_module.name)
