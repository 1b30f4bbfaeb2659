"""The project's own tooling and manual."""
import os
import re
import subprocess

import pytest
import yaml
from helpers import keyheat, sh

from scripts.check_includes import violations
from testbed import pcap
from testbed.machine import ROOT


def commands():
    names = re.findall(r"^  ([a-z]+)  ", keyheat("--help").stdout, re.M)
    assert "run" in names
    return names


def test_include_check_catches_an_upward_include(tmp_path):
    (tmp_path / "parser").mkdir()
    (tmp_path / "parser/a.h").write_text('#include "core/time.h"\n#include "tables/aggregates.h"\n')
    assert violations(tmp_path) == ["parser/a.h may not include tables/aggregates.h"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    sh(f"cmake --install {ROOT}/build --prefix {prefix}")
    return prefix


def test_install_gives_the_binary_its_man_page_and_completion(installed):
    assert sorted(path.relative_to(installed).as_posix() for path in installed.rglob("*") if path.is_file()) == [
        "bin/keyheat",
        "share/bash-completion/completions/keyheat",
        "share/man/man1/keyheat.1.gz",
    ]


def test_the_man_page_has_all_of_the_help(installed):
    command = ["man", "--warnings", "--no-hyphenation", "--local-file", installed / "share/man/man1/keyheat.1.gz"]
    page = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.defpath, "MANWIDTH": "1000"})
    assert page.stderr == ""
    for name in commands():
        assert set(keyheat(name, "--help").stdout.split()) - set(page.stdout.split()) <= {"Usage:"}


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("an", "analyze"),
        ("run --si", "--side"),
        ("run --side =", "server client"),
        ("run --key-names = h", "hashed"),
        ("run --side c", "client"),
        ("analyze --si", ""),
        ("analyze ''", ""),
        ("analyze --rules = ''", ""),
    ],
)
def test_completion(installed, typed, offered):
    script = f"""source {installed}/share/bash-completion/completions/keyheat
        COMP_WORDS=(keyheat {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _keyheat; echo "${{COMPREPLY[*]}}" """
    assert sh("bash", input=script).strip() == offered


def test_the_packages_rules_file_is_the_manuals_defaults():
    defaults = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/rules.md").read_text(), re.S)[1]
    assert yaml.safe_load((ROOT / "packaging/rules.yaml").read_text()) == yaml.safe_load(defaults)


def test_the_manual_has_every_flag_and_metric():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    flags = {
        flag
        for command in commands()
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
