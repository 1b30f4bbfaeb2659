"""Writes the Grafana dashboards into the chart: python3 -m scripts.generate_dashboards

They need no recording rule. Variables go into raw strings as escaped expressions, so a name's quotes and backslashes
stay text.
"""
import json
from pathlib import Path

from scripts.grafana import Json, dashboard, graph, link, stat, table, variable

FOLDER = Path(__file__).resolve().parent.parent / "helm/keyheat/files/dashboards"
KEY = "key=~`${key:regex}`"
HOT = 'reason=~"qps|share|rule|bandwidth|misses"'
LOSSES = 'keyheat_capture_dropped_total{reason!~"tracker_limit|rule_counter_limit"}'
FLEETS = 'keyheat_hot_key{server=~"fleet:.*"}'

_FILTERS = [
    "side=~`${side:regex}`",
    "server_namespace=~`${namespace:regex}`",
    "server_workload=~`${workload:regex}`",
    "server=~`${server:regex}`",
]


def servers(*more: str, filters: int = len(_FILTERS)) -> str:
    return f"keyheat_server_info{{{', '.join([*_FILTERS[:filters], *more])}}}"


# Only one side is ever chosen, so no command is counted from both of its ends.
VARIABLES = [
    variable("side", "keyheat_server_info", "side", is_many=False) | {"sort": 2},
    variable("namespace", servers(filters=1), "server_namespace"),
    variable("workload", servers(filters=2), "server_workload"),
    variable("server", servers(filters=3), "server"),
]


def rate(counter: str) -> str:
    return f"rate({counter}[$__rate_interval])"


# With libpcap several nodes see one pod. The one that sees the most of it speaks for it.
_POD_VIEWS = (
    f"(sum by (instance, server) ({rate('keyheat_commands_total')}) * on (instance, server)"
    " group_left (server_namespace, server_pod) topk by (instance, server)"
    ' (1, keyheat_server_info{side="server", server_pod!=""}))'
)
ECHOES = f"({_POD_VIEWS} unless topk by (server_namespace, server_pod, server) (1, {_POD_VIEWS}))"


def chosen(series: str) -> str:
    return f"({series} and on (instance, server) {servers()} unless on (instance, server) {ECHOES})"


def placed(series: str) -> str:
    """Of the chosen servers, with a label `where` that tells them apart: the pod, the host or the remote address."""
    names = " or ".join(
        f'label_join({servers(only)}, "where", "{separator}", {labels})'
        for only, separator, labels in [
            ('server_pod!=""', "/", '"server_namespace", "server_pod"'),
            ('server_pod="", side="server"', " ", '"instance", "server"'),
            ('server_pod="", side="client"', "", '"server"'),
        ]
    )
    named = f"{series} * on (instance, server) group_left (where) topk by (instance, server) (1, {names})"
    return f"({named} unless on (instance, server) {ECHOES})"


def or_fleets(query: str, series: str) -> str:
    """A fleet's findings are of no one server, so they are shown whichever are chosen."""
    return f'({query} or label_join({series} and on (server) {FLEETS}, "where", "", "server"))'


def clients(matchers: str, by: str) -> str:
    """Leading clients, with a label `who`: the pod, or else the address."""
    share = "keyheat_finding_client_share"
    pods = f'label_join({share}{{{matchers}, client_pod!=""}}, "who", "/", "client_namespace", "client_pod")'
    others = f'label_join({share}{{{matchers}, client_pod=""}}, "who", "", "client")'
    return f"max by ({by}, reason, who, client_name) {placed(f'({pods} or {others})')}"


def latency(quantile: float, by: str) -> str:
    buckets = placed(f"sum by (instance, server, le) ({rate('keyheat_command_duration_seconds_bucket')})")
    return f"histogram_quantile({quantile}, sum by ({by}le) {buckets})"


def hit_ratio(kind: str, by: str, matchers: str) -> str:
    reads = chosen(f'keyheat_{kind}_ops_per_second{{op="read", {matchers}}}')
    misses = chosen(f"keyheat_{kind}_misses_per_second{{{matchers}}}")
    return f"clamp_min(1 - sum by ({by}) {misses} / (sum by ({by}) {reads} > 0), 0)"


def count_of_keys(series: str) -> str:
    return f"count(count by (key) {or_fleets(chosen(series), series)}) or vector(0)"


_CARRIED = "".join(f"&${{{name}:queryparam}}" for name in ("datasource", "side", "namespace", "workload", "server"))
_TO_KEY = "/d/keyheat-key/key?var-key=${__value.raw:percentencode}" + _CARRIED + "&${__url_time_range}"
DRILL = {"links": [link("Show this key", _TO_KEY)]}
_COLORS = {"info": {"color": "blue"}, "warning": {"color": "orange"}, "critical": {"color": "red"}}
SEVERITY = {"mappings": [{"type": "value", "options": _COLORS}], "custom.cellOptions": {"type": "color-text"}}
# With an estimate of what --sample and the sampling of TLS left out.
COMMANDS = (
    f"(sum by (instance, server) ({rate('keyheat_commands_total')} or {rate('keyheat_unseen_commands_total')})"
    " / on (instance) group_left () max by (instance) (keyheat_sample_ratio))"
)


def keys_table(title: str, description: str, unit: str, metric: str, heading: str) -> Json:
    query = f"topk(20, sum by (key, where) {placed(metric)})"
    return table(title, description, unit, query, {"key": "Key", "where": "Server", "Value": heading}, key=DRILL)


def sizes_table(title: str, unit: str, metric: str, heading: str) -> Json:
    query = f"topk(20, max by (key, type, where) {placed(metric)})"
    columns = {"key": "Key", "type": "Type", "where": "Server", "Value": heading}
    description = "Keys over a size threshold, as traffic last showed them. A size may be a lower bound."
    return table(title, description, unit, query, columns, key=DRILL)


def overview() -> Json:
    peaks = "keyheat_hot_key * on (instance, job, server, key, reason) group_left (severity) keyheat_finding_info"
    slow = (
        "keyheat_slow_finding_info * on (instance, job, server, reason, command, script) group_left ()"
        " keyheat_slow_finding"
    )
    loads = (
        "keyheat_load_finding_info * on (instance, job, server, reason, subject, name, error_class)"
        " group_left (severity) keyheat_load_finding"
    )
    lost = f"sum by (instance) ({rate(LOSSES)})"
    packets = f"sum by (instance) ({rate('keyheat_capture_packets_total')})"
    patterns = f"topk(10, sum by (pattern) {chosen('keyheat_pattern_ops_per_second')})"
    return dashboard(
        "keyheat-overview",
        "keyheat / Overview",
        "Which Redis keys are hot or big, and who causes it. Click a key for its own dashboard.",
        VARIABLES,
        [
            stat(
                "Hot keys, at least",
                "Keys over a rate threshold now, up to 20 a server.",
                "short",
                count_of_keys("keyheat_hot_key"),
                ("orange", 1),
            ),
            stat(
                "Big keys, at least",
                "Keys over a size threshold, of the findings that agents list.",
                "short",
                f"sum(max by (pattern, where) {placed('keyheat_pattern_big_keys')}) or vector(0)",
                ("yellow", 1),
            ),
            stat(
                "Not listed",
                "Findings past the 1,000 of each kind that an agent lists.",
                "short",
                "sum(keyheat_findings_omitted)",
                ("yellow", 1),
            ),
            stat("Commands", "Of all chosen servers.", "ops", f"sum{chosen(COMMANDS)}"),
            stat("Latency, p99", "From a request's last byte to its reply's first.", "s", latency(0.99, "")),
            stat(
                "Servers",
                "Chosen servers that take commands.",
                "short",
                f"count(sum by (where) {placed(COMMANDS)} > 0)",
            ),
            stat("Agents", "Agents that capture.", "short", "sum(keyheat_capturing)"),
            stat(
                "Packets lost",
                "By the agent that loses the most. Above zero, its counts are low.",
                "percentunit",
                f"max({lost} / ({lost} + {packets} > 0)) or vector(0)",
                ("red", 0.01),
            ),
        ],
        "Hot keys",
        [
            table(
                "Findings",
                "Each key that is over a rate threshold. Only warning and critical notify anyone.",
                "suffix:x",
                f"max by (key, reason, severity, where) {or_fleets(placed(peaks), peaks)}",
                {
                    "key": "Key",
                    "reason": "Reason",
                    "severity": "Severity",
                    "where": "Server",
                    "Value": "Peak over threshold",
                },
                key=DRILL,
                severity=SEVERITY,
            ),
            table(
                "Who causes them",
                "The leading client of each hot finding.",
                "percentunit",
                clients(HOT, "key"),
                {"key": "Key", "reason": "Reason", "who": "Client", "client_name": "Name", "Value": "Share"},
                key=DRILL,
            ),
        ],
        [
            keys_table(
                "Hottest keys",
                "Over the last minute, from a tenth of a threshold.",
                "ops",
                "keyheat_key_ops_per_second",
                "Accesses",
            ),
            keys_table(
                "Heaviest keys",
                "Bytes in and out, over the last minute.",
                "binBps",
                "keyheat_key_bytes_per_second",
                "Traffic",
            ),
        ],
        [
            graph(
                "Hottest keys over time",
                "The top ten at each moment, added up over the chosen servers.",
                "ops",
                {"{{key}}": f"topk(10, sum by (key) {chosen('keyheat_key_ops_per_second')})"},
            )
        ],
        "Server time",
        [
            table(
                "Slow findings",
                "The peak is a share of the server's time, or a stall's seconds. With no command, it is the server's.",
                "short",
                f"max by (command, script, key, reason, client, client_name, where) {placed(slow)}",
                {
                    "command": "Command",
                    "script": "Script",
                    "key": "Key",
                    "reason": "Reason",
                    "client": "Client",
                    "client_name": "Name",
                    "where": "Server",
                    "Value": "Peak",
                },
                key=DRILL,
            ),
            table(
                "Who takes the time",
                "The leading scripts, keys, patterns and clients, over the last minute.",
                "percentunit",
                f"topk(20, max by (subject, name, where) {placed('keyheat_server_time_ratio')})",
                {"name": "Name", "subject": "Kind", "where": "Server", "Value": "Share of the time"},
            ),
            graph(
                "Server time by command",
                "The time for which slow calls kept the chosen servers from others. 100% is one whole server.",
                "percentunit",
                {
                    "{{command}}": f"topk(10, sum by (command) {chosen(rate('keyheat_server_time_seconds_total'))})",
                    "no command": f"sum{chosen(rate('keyheat_unattributed_seconds_total'))}",
                },
            ),
        ],
        "Storms, patterns, slots, scripts and channels",
        [
            table(
                "Findings that no one key explains",
                "The peak is a rate a second, or for a slot its share of the server's commands.",
                "short",
                "max by (subject, name, reason, error_class, severity, client, client_name, first_step, where)"
                f" {placed(loads)}",
                {
                    "subject": "Kind",
                    "name": "Name",
                    "reason": "Reason",
                    "error_class": "Error",
                    "severity": "Severity",
                    "client": "Client",
                    "client_name": "Client's name",
                    "first_step": "First step",
                    "where": "Server",
                    "Value": "Peak",
                },
                severity=SEVERITY,
            )
        ],
        [
            graph(
                "Errors and new connections",
                "Error replies by class, and connections that were opened.",
                "ops",
                {
                    "{{class}}": f"sum by (class) {chosen(rate('keyheat_errors_total'))} > 0",
                    "new connections": f"sum{chosen(rate('keyheat_connections_opened_total'))}",
                },
            ),
            graph(
                "Channels",
                "What is published, and what goes out to subscribers.",
                "binBps",
                {"{{channel}}": f"topk(10, sum by (channel) {chosen('keyheat_channel_bytes_per_second')})"},
            ),
            graph(
                "Big queues",
                "Elements into and out of each. Where more go in, its consumers are behind.",
                "ops",
                {"{{key}} {{direction}}": f"sum by (key, direction) {chosen('keyheat_queue_elements_per_second')}"},
            ),
        ],
        "Big keys",
        [
            sizes_table("Biggest keys", "bytes", "keyheat_big_key_bytes", "Size"),
            sizes_table("Longest collections", "short", "keyheat_big_key_elements", "Elements"),
        ],
        "Patterns",
        [
            graph("Accesses by pattern", "The ten busiest families of keys.", "ops", {"{{pattern}}": patterns}),
            graph(
                "Hit ratio by pattern",
                "The share of reads whose reply did not prove the key absent.",
                "percentunit",
                {"{{pattern}}": hit_ratio("pattern", "pattern", 'pattern!=""') + f" and {patterns}"},
                most=1,
            ),
            graph(
                "Big keys by pattern",
                "A line that climbs is a family of keys that nothing trims.",
                "short",
                {"{{pattern}}": f"topk(10, sum by (pattern) {chosen('keyheat_pattern_big_keys')})"},
            ),
        ],
        "Servers",
        [
            graph(
                "Shard balance",
                "Commands to each server. Choose one workload: its shards should run together.",
                "ops",
                {"{{where}}": f"topk(30, sum by (where) {placed(COMMANDS)})"},
            ),
            graph(
                "Latency by server, p99",
                "From a request's last byte to its reply's first, without blocking commands.",
                "s",
                {"{{where}}": f"topk(10, {latency(0.99, 'where, ')} >= 0)"},
            ),
            graph(
                "Commands",
                "The ten most used, as seen: sampling is not made up for.",
                "ops",
                {"{{command}}": f"topk(10, sum by (command) {chosen(rate('keyheat_commands_total'))})"},
            ),
        ],
        "Capture health, of all agents",
        [
            graph(
                "Packets",
                "Those read, and those that there was no room for.",
                "pps",
                {"read": f"sum({packets})", "lost: {{reason}}": f"sum by (reason) ({rate(LOSSES)})"},
            ),
            graph(
                "Bytes not understood",
                "Gaps were never captured, undecoded bytes lay between messages, and TLS needs --tls.",
                "binBps",
                {
                    "gaps": f"sum({rate('keyheat_capture_gap_bytes_total')})",
                    "undecoded": f"sum({rate('keyheat_capture_undecoded_bytes_total')})",
                    "TLS": f"sum({rate('keyheat_unreadable_bytes_total')}) or vector(0)",
                },
            ),
            graph(
                "Agents",
                "Agents that answer. There should be one for each node.",
                "short",
                {"{{version}}, {{source}}, {{side}} side": "count by (version, source, side) (keyheat_agent_info)"},
            ),
        ],
    )


def one_key() -> Json:
    def own(metric: str) -> str:
        return f"keyheat_{metric}{{{KEY}}}"

    ops, traffic = own("key_ops_per_second"), own("key_bytes_per_second")
    sizes, elements = own("big_key_bytes"), own("big_key_elements")
    named = f'{{__name__=~"keyheat_key_ops_per_second|keyheat_finding_info", {_FILTERS[-1]}}}'
    its_servers = f"({placed(ops)} or {placed(own('finding_info'))})"
    findings = or_fleets(placed(own("finding_info")), own("finding_info"))
    minute = "Averaged over a minute."
    only_big = "Known only while the key is over a size threshold."
    return dashboard(
        "keyheat-key",
        "keyheat / Key",
        "One key: its load, its size, who causes it and what to do.",
        [*VARIABLES, variable("key", named, "key", is_many=False)],
        [
            stat("Accesses", minute, "ops", f"sum{chosen(ops)}"),
            stat("Traffic", minute, "binBps", f"sum{chosen(traffic)}"),
            stat("Hit ratio", "Reads that did not prove it absent.", "percentunit", hit_ratio("key", "key", KEY)),
            stat(
                "Peak over threshold",
                "Of its worst finding.",
                "suffix:x",
                f"max{or_fleets(chosen(own('hot_key')), own('hot_key'))}",
                ("orange", 1),
            ),
            stat("Size", only_big, "bytes", f"max{chosen(sizes)}"),
            stat("Elements", only_big, "short", f"max{chosen(elements)}"),
        ],
        [
            table(
                "What to do",
                "The agent's advice for each of the key's findings.",
                "short",
                f"count by (reason, severity, advice) (max by (reason, severity, advice, where) {findings})",
                {"reason": "Reason", "severity": "Severity", "advice": "Advice", "Value": "Findings"},
                reason={"custom.width": 120},
                severity=SEVERITY | {"custom.width": 90},
                advice={"custom.cellOptions": {"type": "auto", "wrapText": True}},
                Value={"unit": "short", "custom.width": 90},
            ),
            table(
                "Who causes it",
                "The leading client of each finding.",
                "percentunit",
                clients(KEY, "where"),
                {"who": "Client", "client_name": "Name", "reason": "Reason", "where": "Server", "Value": "Share"},
            ),
        ],
        [
            graph(
                "Reads, writes and misses",
                minute,
                "ops",
                {"{{op}}": f"sum by (op) {chosen(ops)}", "miss": f"sum{chosen(own('key_misses_per_second'))}"},
            ),
            graph("Traffic", minute, "binBps", {"{{direction}}": f"sum by (direction) {chosen(traffic)}"}),
            graph("Accesses by server", minute, "ops", {"{{where}}": f"sum by (where) {placed(ops)}"}),
        ],
        [
            graph("Size", only_big, "bytes", {"{{where}}": f"max by (where) {placed(sizes)}"}),
            graph("Elements", only_big, "short", {"{{where}}": f"max by (where) {placed(elements)}"}),
            graph(
                "Latency of its servers, p99",
                "Of all their commands. If it rose with the key's load, the key is hurting others.",
                "s",
                {"{{where}}": f"{latency(0.99, 'where, ')} and on (where) {its_servers}"},
            ),
        ],
    )


def files() -> dict[Path, str]:
    return {FOLDER / f"{board['uid']}.json": json.dumps(board, indent=1) + "\n" for board in (overview(), one_key())}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
