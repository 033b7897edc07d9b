import shutil
import subprocess
import sys
from pathlib import Path

import blade_core


def test_a_cached_kernel_follows_an_edit_to_one_that_it_calls(tmp_path):
    package = tmp_path / "blade_core"
    package.mkdir()
    for name in ("__init__.py", "jit.py"):
        shutil.copy(Path(blade_core.__file__).with_name(name), package)
    source = "from blade_core.jit import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
    (package / "caller.py").write_text(source.format("from blade_core.callee import inner", "outer", "inner()"))
    for value in (1, 22):
        (package / "callee.py").write_text(source.format("", "inner", value))
        command = [sys.executable, "-c", "from blade_core.caller import outer; print(outer())"]
        assert int(subprocess.check_output(command, cwd=tmp_path)) == value
    assert list(package.glob("__pycache__/kernels-*/*/caller.outer*.nbc"))
