"""Times detspec beside every installed peer, compares the results, and prints a Markdown table.

A NAME is a module, such as nms, or one of its workloads, such as nms/1000. With none, all run.
"""

import importlib
import re
from pathlib import Path

from benchmarks import timing


def races(names: list[str]) -> timing.Races:
    """Those of the modules that `names` mention. A benchmark is a module that sets `RACES`."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    modules = [path.stem for path in sources if re.search(r"(?m)^RACES\b", path.read_text("utf-8"))]
    wanted = {name.partition("/")[0] for name in names}
    return {
        f"{module}/{workload}": race
        for module in (sorted(wanted) if wanted and wanted <= set(modules) else modules)
        for workload, race in importlib.import_module(f"benchmarks.{module}").RACES.items()
    }


timing.main(__doc__, races)
