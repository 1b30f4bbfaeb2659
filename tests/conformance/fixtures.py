"""The fixtures of the conformance suite."""
from contextlib import ExitStack

import pytest

from testbed import stores
from tests.conformance import drivers
from tests.conformance.fleet import Fleet


@pytest.fixture(scope="module")
def processes():
    """One driver for each language serves all of a module's tests."""
    with ExitStack() as stack:
        started = {}
        yield lambda name: started.get(name) or started.setdefault(name, stack.enter_context(drivers.driver(name)))


@pytest.fixture
def stack():
    with ExitStack() as made:
        yield made


@pytest.fixture
def new_fleet(stack):
    return lambda *options, **layout: Fleet(stack.enter_context(stores.store(*options, **layout)))


@pytest.fixture
def fleet(new_fleet):
    made = new_fleet()
    made.set_rules()
    return made


@pytest.fixture
def library(language, processes, stack):
    yield processes(language)
    processes(language).close_all()
