import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import stridon as sd
from stridon.cli import main

DEPTHWISE = "conv x=float32[2,8,9,9] w=float32[8,1,3,3] groups=8"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "tuning.jsonl"


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_measured_calls_are_right_and_measure_once(device, file):
    x, w = torch.randn(2, 8, 9, 9, device=device), torch.randn(8, 1, 3, 3, device=device)
    sd.set_options(search="measure", tuning_file=file)
    for _ in range(2):
        y = sd.conv(x, w, groups=8)
    expected = torch.nn.functional.conv2d(x.cpu().double(), w.cpu().double(), groups=8)
    torch.testing.assert_close(y.cpu(), expected.float())
    (line,) = lines_of(file)
    assert line["problem"] == DEPTHWISE
    assert all(candidate["seconds"] > 0 for candidate in line["candidates"])


def test_a_shipped_file_decides_in_another_process_which_times_nothing(file):
    assert main(["tune", DEPTHWISE, "--device", "cpu", "--tuning-file", str(file)]) == 0
    (line,) = lines_of(file)
    line["candidates"][-1]["seconds"] = 1e-12
    file.write_text(shipped := json.dumps(line))
    code = f"""
import numpy as np, stridon as sd
sd.set_thread_count({sd.thread_count()})
sd.set_options(tuning_file={str(file)!r})
sd.conv(np.ones((1, 4, 5, 5), "float32"), np.ones((4, 1, 3, 3), "float32"), groups=4)
print(sd.explain({DEPTHWISE!r}, "cpu").choice.name)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == line["candidates"][-1]["name"]
    assert file.read_text() == shipped


def test_the_users_own_file_counts_only_when_measuring(tmp_path, monkeypatch):
    monkeypatch.setenv("STRIDON_CACHE_DIR", str(tmp_path / "cache"))
    tuned = sd.tune(DEPTHWISE, "cpu")
    assert len(lines_of(tmp_path / "cache/tuning.jsonl")) == 1
    assert sd.explain(DEPTHWISE, "cpu").choice.seconds == 0
    sd.set_options(search="measure")
    assert sd.explain(DEPTHWISE, "cpu").choice.seconds == tuned.choice.seconds > 0


def test_an_interruption_keeps_nothing_half_measured(file):
    def interrupt(done, steps, step):
        if step == "timing":
            raise KeyboardInterrupt

    sd.set_options(tuning_file=file)
    with pytest.raises(KeyboardInterrupt):
        sd.tune(DEPTHWISE, "cpu", progress=interrupt)
    assert lines_of(file) == []
    assert sd.tune(DEPTHWISE, "cpu").choice.seconds > 0


def test_a_cap_on_workspace_holds():
    assert sd.explain(DEPTHWISE, "cpu").choice.workspace_bytes > 0
    sd.set_options(max_workspace_bytes=0)
    assert sd.explain(DEPTHWISE, "cpu").choice.workspace_bytes == 0
    x, w = np.ones((2, 8, 9, 9), "float32"), np.ones((8, 1, 3, 3), "float32")
    with pytest.raises(ValueError, match="over the cap of 0"):
        sd.conv(x, w, groups=8, algorithm="cpu_depthwise#0")


def test_a_long_filter_gradient_is_accurate_with_no_workspace():
    x, grad = torch.rand(2, 32, 2, 224, 224)
    sd.set_options(max_workspace_bytes=0)
    dw = sd.conv_backward_filter(grad, x, (2, 2, 1, 1))
    exact = torch.einsum("nohw,nihw->oi", grad.double(), x.double())
    torch.testing.assert_close(dw[:, :, 0, 0].double(), exact, rtol=1e-5, atol=0)


@pytest.mark.parametrize(
    "options", [{"search": "fast"}, {"max_workspace_bytes": -1}, {"tuning_file": ""}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"set_options: {next(iter(options))}"):
        sd.set_options(**options)


def test_the_command_reports_each_case(file, capsys):
    lone = "pool x=int64[1,1,8] window=2"
    assert main(["tune", DEPTHWISE, lone, "--device", "cpu", "--tuning-file", str(file)]) == 0
    _, first, second = capsys.readouterr().out.splitlines()
    assert first.startswith(DEPTHWISE)
    assert float(first.split()[-1].removesuffix("x")) >= 1
    assert second.split()[-4:] == ["cpu_scalar#0", "-", "-", "-"]


def test_the_command_leaves_another_kind_of_file_alone(file, capsys):
    file.write_text("my notes")
    assert main(["tune", DEPTHWISE, "--tuning-file", str(file)]) == 2
    assert f"the tuning file {file}: line 1" in capsys.readouterr().err
    assert file.read_text() == "my notes"
