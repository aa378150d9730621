"""Reports as one self-contained page."""

from policylang.report.html.node_map import NodeMap
from policylang.report.html.page import render

__all__ = ["NodeMap", "render"]
