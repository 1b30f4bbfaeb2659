"""The project's own tooling and manual."""
import re
import subprocess

from helpers import keyheat

from scripts.check_includes import violations
from testbed import pcap
from testbed.machine import ROOT


def test_include_check_catches_an_upward_include(tmp_path):
    (tmp_path / "parser").mkdir()
    (tmp_path / "parser/a.h").write_text('#include "core/time.h"\n#include "tables/store.h"\n')
    assert violations(tmp_path) == ["parser/a.h may not include tables/store.h"]


def test_install_gives_one_binary(tmp_path):
    subprocess.run(["cmake", "--install", ROOT / "build", "--prefix", tmp_path], check=True, stdout=subprocess.DEVNULL)
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()] == ["bin/keyheat"]


def test_the_manual_has_every_flag_and_metric():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    flags = {
        flag
        for command in ("run", "analyze", "scan")
        for flag in re.findall(r"^  (--[a-z-]+)", keyheat(command, "--help").stdout, re.M)
    }
    metrics = set(re.findall(r'Definition k\w+{\s*"(\w+)"', (ROOT / "exporter/metrics.cc").read_text()))
    assert len(flags) > 15 and len(metrics) > 15
    assert [name for name in [*flags, *(f"keyheat_{metric}" for metric in metrics)] if f"`{name}" not in manual] == []


def test_the_manuals_rules_files_load(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/rules.md").read_text(), re.S)
    assert len(examples) >= 2
    for example in examples:
        (tmp_path / "rules.yaml").write_text(example)
        result = keyheat("analyze", f"--rules={tmp_path}/rules.yaml", pcap.write(tmp_path / "empty", []))
        assert result.returncode == 0, result.stderr
