"""The benchmark command's verdicts, on made-up times."""

import pytest

from benchmarks import timing
from benchmarks.timing import Entry, Race


@pytest.fixture
def run(monkeypatch, capsys):
    def run(answer, ms, must_reach):
        answers = {"detspec": answer, "slow": 7, "quick": 7, "quick, compiled": 7}
        times = dict(zip(answers, (ms, 9, 1, 0.01), strict=True))
        entries = [Entry(name, lambda own=own: lambda: own) for name, own in answers.items()]
        race = Race([()], entries, lambda: 7, must_reach=must_reach)
        monkeypatch.setattr(timing, "_times", lambda *_: times)
        monkeypatch.setattr(timing, "machine", lambda _: {})
        monkeypatch.setattr(timing, "pin_allocator", lambda: "default")
        monkeypatch.setattr("torch.set_num_threads", lambda _: None)
        monkeypatch.setattr("sys.argv", ["benchmarks", "module", "--check"])
        timing.main(None, {"module/workload": lambda _: race, "other/workload": None})
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(("ms", "must_reach", "ratio"), [(0.25, 4, "4.0x"), (1.09, None, "0.9x")])
def test_the_ratio_is_to_the_fastest_eager_peer(run, ms, must_reach, ratio):
    assert f"| module/workload | detspec | {ms} | quick | 1 | {ratio} |" in run(7, ms, must_reach)


@pytest.mark.parametrize(
    ("answer", "ms", "must_reach", "message"),
    [(8, 0.25, 4, "differs"), (7, 0.26, 4, "missed"), (7, 1.11, None, "missed")],
)
def test_a_wrong_result_or_a_missed_ratio_fails(run, answer, ms, must_reach, message):
    with pytest.raises(SystemExit, match=message):
        run(answer, ms, must_reach)
