"""Prints the tables of docs/performance.md."""
import argparse
import resource

from bench import decode, diagnosis, fleet, footprint, growth, history, libraries, overhead, scan
from bench import server_time, sources, tls, views
from testbed.machine import isolate_network

SUITES = {
    "decode": decode.headline,
    "overhead": overhead.headline,
    "sampled": overhead.sampled,
    "observers": overhead.peers,
    "decoders": decode.peers,
    "untuned": decode.untuned,
    "untuned-live": overhead.untuned,
    "workers": decode.workers,
    "bystanders": footprint.bystanders,
    "footprint": footprint.footprint,
    "tls": sources.tls,
    "tls-applications": tls.applications,
    "tls-forks": tls.forks,
    "dpdk": sources.dpdk,
    "growth": growth.growth,
    "views": views.views,
    "history": history.week,
    "fleet": fleet.fleet,
    "cached-reads": libraries.cached_reads,
    "cold-reads": libraries.cold_reads,
    "sale": libraries.sale,
    "scan": scan.scan,
    "server-time": server_time.accuracy,
    "healthy": server_time.healthy,
    "applications": diagnosis.healthy,
}

parser = argparse.ArgumentParser(prog="bench/run.sh", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"all by default: {', '.join(SUITES)}")
parser.add_argument("--rounds", type=int, default=15, help="interleaved runs behind each median")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"no suite is called {unknown.pop()}")

isolate_network()
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
for name in arguments.suites or SUITES:
    SUITES[name](arguments.rounds)
