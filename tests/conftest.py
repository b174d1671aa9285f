import os
from pathlib import Path

import pytest

BESIDE_THE_CHECKOUT = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def data(monkeypatch):
    """The folder of public data sets, which the project may not redistribute."""
    folder = Path(os.environ.get("UNJITTER_DATA") or BESIDE_THE_CHECKOUT)
    if not folder.is_dir():
        pytest.skip("UNJITTER_DATA names no folder")
    monkeypatch.setenv("UNJITTER_DATA", str(folder))  # the benchmarks read it too
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where everything can run, a skip would hide a comparison with outside results."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") and BESIDE_THE_CHECKOUT.is_dir():
        report.outcome, report.longrepr = "failed", f"a skip is a failure here: {report.longrepr}"
    return report
