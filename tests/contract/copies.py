"""An algorithm's folder, copied out of the package and renamed as a researcher would."""

import re
import shutil

from tests.support import ROOT


def copy_algorithm(alg, folder):
    """Gives the name of the new package in `folder`, which is also that of its algorithm."""
    name = f"my_{alg}"
    shutil.copytree(ROOT / "baselines" / alg, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    file = folder / name / f"{alg}.py"
    text, changes = re.subn(rf'(kit\.(?:algorithm|variant)\(\s*)"{alg}"', rf'\1"{name}"', file.read_text())
    assert changes == 1
    file.write_text(text)
    return name
