"""The JSON files in results/, to which the benchmarks add their figures."""

import argparse
import json
from pathlib import Path
from typing import Any


def add_output_flag(parser: argparse.ArgumentParser, name: str) -> None:
    default = Path(__file__).resolve().parent / "results" / f"{name}.json"
    parser.add_argument("--output", type=Path, default=default, help=f"Default: results/{name}.json.")


def read_results(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text()) if path.exists() else {}


def add_results(path: Path, results: dict[str, Any]) -> None:
    """Entries of other names stay, so that a benchmark can be run in parts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(read_results(path) | results, indent=2) + "\n")
