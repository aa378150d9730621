"""A small language that says where Kubernetes pods may and should run.

The names in `__all__` are the public API. Every other module is private.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from policylang.errors import Diagnostic, Error, InputError, Notice, PluginError, PolicyError

if TYPE_CHECKING:
    from policylang.engine.plan import Plan
    from policylang.engine.policy import Policy, compile_policy, load_policy
    from policylang.engine.results import Decision, Explanation, Placement
    from policylang.engine.snapshot import Cluster, load_cluster
    from policylang.engine.workloads import Workloads, load_workloads

__all__ = [
    "Cluster",
    "Decision",
    "Diagnostic",
    "Error",
    "Explanation",
    "InputError",
    "Notice",
    "Placement",
    "Plan",
    "PluginError",
    "Policy",
    "PolicyError",
    "Workloads",
    "compile_policy",
    "load_cluster",
    "load_policy",
    "load_workloads",
]

# Each module is imported when one of its names is first used, so that checking a policy does not
# wait for the engine.
_NAMES_BY_MODULE = {
    "engine.plan": ("Plan",),
    "engine.policy": ("Policy", "compile_policy", "load_policy"),
    "engine.results": ("Decision", "Explanation", "Placement"),
    "engine.snapshot": ("Cluster", "load_cluster"),
    "engine.workloads": ("Workloads", "load_workloads"),
    "engine.checking": ("check_files", "check_text", "format_policy"),
    "engine.testing.runner": ("run_tests",),
    "engine.difference": ("diff_policies",),
    "interop.importing": ("import_config",),
    "interop.exporting": ("export_config",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
