"""Fixtures for the real servers."""

import os

import pytest

from tests.support.servers.kafka import KafkaCluster
from tests.support.servers.monitoring import Alertmanager, Prometheus
from tests.support.servers.tools import NotInstallableError


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """A server that this machine cannot get skips its tests, except in CI."""
    try:
        return (yield)
    except NotInstallableError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))


pytest_runtest_call = pytest_runtest_setup


@pytest.fixture(scope="session")
def kafka():
    """One broker that all tests share, so take topics from `kafka.topic()` and leave it running."""
    with KafkaCluster() as cluster:
        yield cluster


@pytest.fixture
def prometheus():
    with Prometheus() as server:
        yield server


@pytest.fixture
def alertmanager():
    with Alertmanager() as server:
        yield server
