"""`keyheat top` in tmux, and with --once."""
import base64
import json
import re
import unicodedata

import pytest
from helpers import keyheat
from incident import AWKWARD, CLIENT, NO_CAPABILITIES, PERSON, ask, board, incident
from stand_in import stand_in

from testbed.machine import KEYHEAT, free_port
from testbed.servers import agent
from testbed.terminal import terminal


def keys_on(screen):
    """The first word of each row of the lower table."""
    lines = screen.splitlines()
    tabs = next(number for number, line in enumerate(lines) if "2 Keys" in line)
    return [line.split()[0] for line in lines[tabs + 2 : -1] if line.strip()]


def columns(text):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in text)


class TestIncident:
    @pytest.fixture(scope="class")
    def live(self):
        with incident() as started:
            started.flag = f"--agent={started.agent.url}"
            started.secret = f"--key-secret-file={started.agent.folder}/secret"
            yield started

    def test_80_by_24_names_key_client_and_remedy(self, live):
        with terminal(KEYHEAT, "top", live.flag) as top:
            top.wait_for("product:42", "checkout", f"127.0.0.1:{live.server.port}", " do ", "masked names", "▆")
            top.press("/", "SEARCH", "Enter")
            screen = top.wait_for("HOT coupon:expired", "search (127.0.0.13) 100%", "negative")
            assert "product:42" not in screen and re.search(r"\x1b\[3\dm", top.screen("-e"))
            top.press("Escape")
            top.wait_for("product:42")
            top.press("q")
            assert "product:42" not in top.wait_for("exit 0")

    def test_tables_sorting_and_pause(self, live):
        with terminal(KEYHEAT, "top", live.flag) as top:
            top.wait_for("product:42")
            for key, leader in zip(
                "bmsr34", "report:daily coupon:expired catalog:all product:42 product:* checkout".split()
            ):
                top.press(key)
                top.wait_until(lambda screen: keys_on(screen)[0] == leader)
            top.press("7")
            top.wait_for("ebpf, cgroup")
            top.press("?")
            top.wait_for("Sort by size")
            top.press("?", "2", "p")
            paused = top.wait_for("PAUSED", ">2 Keys")
            with live.server.client() as client:
                client("SET", "arrived:late", "x" * 9_000_000)
            with terminal(KEYHEAT, "top", live.flag) as other:
                other.wait_for("arrived:late")
            assert top.screen() == paused
            top.press("p")
            top.wait_for("arrived:late", "live")

    def test_awkward_names_without_colour_at_any_size(self, live):
        with terminal("env", "-u", "LC_ALL", "NO_COLOR=1", KEYHEAT, "top", live.flag) as top:
            top.wait_for("product:42")
            top.press("/", "odd:", "Enter")
            top.resize(170, 50)
            screen = top.wait_for(*AWKWARD.values(), CLIENT)
            rows = [line for line in screen.splitlines() if line.startswith(" BIG")]
            assert len(rows) == len(AWKWARD) and len({columns(row[: row.index(CLIENT)]) for row in rows}) == 1
            assert not re.search(r"\x1b\[(\d+;)*([34][0-8]|9\d)", top.screen("-e"))
            assert top.tmux("display-message", "-p", "#{pane_title}") != "x\n"
            for width, height in ((40, 12), (20, 5), (1, 1), (61, 17), (80, 24)):
                top.resize(width, height)
                if height >= 12:
                    top.wait_until(lambda screen: "q quit" in screen.splitlines()[height - 1])
            top.press("/", *["BSpace"] * 4, "商品", "Enter", "Enter")
            top.wait_for("BIG odd:商品:热门", "Esc back", "Compress or split")
            top.press("C-c")
            top.wait_for("exit 0")

    def test_once_is_plain_and_masked_without_the_secret(self, live, tmp_path):
        text = keyheat("top", "--once", live.flag, "--top=100", "--sort=misses").stdout
        assert all(f"  {name}\n" in text for name in AWKWARD.values())
        assert text.replace("\n", "").isprintable() and PERSON not in text and "cart:ada~" in text
        assert text.split("  KEY\n")[1].splitlines()[0].endswith("coupon:expired")
        (tmp_path / "other").write_text("not the agent's secret")
        text = keyheat("top", live.flag, "--top=100", f"--key-secret-file={tmp_path}/other").stdout
        assert PERSON not in text and "the secret is not the agent's" in text
        assert PERSON not in keyheat("top", live.flag, "--top=100", live.secret, "--key-names=masked").stdout
        assert "serves masked names" in keyheat("top", live.flag, "--key-names=hashed").stderr

    def test_neither_the_secret_nor_a_real_name_is_sent_in_the_open_and_a_proof_works_once(self, live):
        heard = []

        def relay(request):
            heard.append(ask(live.agent, request.path, **request.headers).body)
            return heard[-1]

        with stand_in(relay) as between:
            assert PERSON in keyheat("top", f"--agent={between.url}", live.secret, "--top=100").stdout
        assert (live.agent.folder / "secret").read_text().strip() not in str(between.requests)
        assert "cart:" not in heard[-1] and b"cart:" not in base64.b64decode(heard[-1])
        proof = between.requests[-1].headers["Keyheat-Proof"]
        fresh = ask(live.agent, "/api/v1/challenge").body
        for answer in (proof, f"{fresh}:{proof.split(':')[1]}", ":", ""):
            replayed = ask(live.agent, "/api/v1/board", Keyheat_Proof=answer).body
            assert PERSON not in replayed and "cart:ada~" in replayed

    def test_what_is_no_agent_cannot_reach_the_terminal(self, live):
        forged = json.dumps(board(live.agent)).replace("product:42", r"a\u001b[2J\u202e").replace("local", r"\u0007")
        with stand_in(lambda *_: forged) as other:
            text = keyheat("top", f"--agent={other.url}", live.secret).stdout
        assert r"a\x1b[2J\xe2\x80\xae" in text and text.replace("\n", "").isprintable()
        for body in ("<html>", "{}", "[" * 100_000 + "]" * 100_000):
            with stand_in(lambda *_: body) as other:
                result = keyheat("top", f"--agent={other.url}")
            assert (result.returncode, "check --agent" in result.stderr) == (1, True)

    def test_captures_by_itself(self, live):
        with terminal(KEYHEAT, "top", f"--cgroup={live.group}") as top:
            top.wait_for("capturing cgroup", "product:42", "full names", "report:daily", "coupon:expired")
        absent = f"--agent=127.0.0.1:{free_port()}"
        assert "  product:42\n" in keyheat("top", "--once", absent, f"--cgroup={live.group}", "--duration=1s").stdout


def test_empty_then_lost_then_back(server, ebpf):
    with agent(*ebpf, "--listen=127.0.0.1:9479") as first, terminal(KEYHEAT, "top") as top:
        top.wait_for("no Redis server seen yet", "keyheat doctor")
        first.process.kill()
        top.wait_for("LOST", "trying again")
        with agent(*ebpf, "--listen=127.0.0.1:9479", "--sample=0.5"), server.client() as client:
            screen = top.wait_until(lambda screen: client("GET", "sampled") or " sampled " in screen)
            assert "LOST" not in screen and "sampling 50%" in screen and re.search(r"sampled .*~\d", screen)
            assert "No key or command is past" in screen


def test_with_no_agent_and_no_privilege_it_names_both_ways_out(group):
    result = keyheat("top", prefix=["unshare", "-C", *NO_CAPABILITIES])
    assert (result.returncode, "keyheat run" in result.stderr, "--cgroup" in result.stderr) == (1, True, True)
    result = keyheat("top", f"--agent=http://me:hunter2@127.0.0.1:{free_port()}")
    assert (result.returncode, "nothing answers" in result.stderr, "hunter2" in result.stderr) == (1, True, False)


@pytest.mark.parametrize(
    "flag, cause", [("--sort=name", "rate, average"), ("--agent=ftp://x", "no HTTP address"), ("--duration=0", "1s to")]
)
def test_wrong_calls(flag, cause):
    result = keyheat("top", "--agent=127.0.0.1:0", flag)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
