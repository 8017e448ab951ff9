"""What only a GPU runs, as far as a CPU can run or check it."""

import copy
import logging
from types import SimpleNamespace

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from llama_recipes_ext import XConstError
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.decoding import searched_model
from llama_recipes_ext.modeling import fp8, packed_attention
from llama_recipes_ext.modeling.devices import cgroups, hardware
from llama_recipes_ext.training import assembly, stepper
from llama_recipes_ext.training.checkpointing import checkpoints, timing
from llama_recipes_ext.training.distributed.ranks import join
from llama_recipes_ext.training.objective.seq2seq import CrossConstObjective
from llama_recipes_ext.translator.pool import Pool
from llama_recipes_ext.workflows.finetune import preflight
from tests.decoding import test_search
from tests.seq2seq import tiny_seq2seq
from tests.support import FAMILIES, assert_same_run, finish, flags, launch, metrics, tiny_model, xconst
from tests.training import test_seq2seq

CUDA = torch.device("cuda")
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def gpu(monkeypatch):
    def pretend(capability, driver=True, built=CUDA_13):
        answers = {"device_count": 1, "is_available": driver, "get_arch_list": built, "get_device_name": "card"}
        for name, answer in (answers | {"get_device_capability": capability}).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    hardware._warn_once.cache_clear()
    return pretend


@pytest.mark.parametrize(
    ("machine", "wheel"),
    [(((9, 0), False), "cu126"), (((7, 0),), "cu126"), (((12, 0), True, ["sm_50", "sm_90"]), "cu130")],
    ids=["old driver", "V100", "old wheel"],
)
def test_a_gpu_that_torch_cannot_use_is_left_alone_and_the_wheel_is_named(gpu, machine, wheel, base_model, caplog):
    gpu(*machine)
    with join() as ranks:
        assert ranks.device == hardware.pick_device() == torch.device("cpu")
    assert Pool(ModelSource.find(base_model), None, None, ()).devices == ["cpu"]
    assert caplog.text.count(f"/whl/{wheel}") == 1
    with pytest.raises(XConstError, match=wheel):
        hardware.pick_device("cuda")


@pytest.mark.parametrize("machine", [((7, 5),), ((8, 9),), ((13, 0),), ((9, 4), True, ["gfx942"])])
def test_a_gpu_that_it_can_use(gpu, machine):
    gpu(*machine)
    assert hardware.pick_device() == torch.device("cuda:0")


def test_an_old_display_card_does_not_cost_the_good_one(gpu, monkeypatch):
    gpu(None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", [(6, 1), (8, 9)].__getitem__)
    assert hardware.usable_gpus() == ["cuda:1"] and hardware.pick_device() == torch.device("cuda:1")


def test_a_t4_takes_float16_for_qlora_and_decoding_unless_the_model_overflows(gpu):
    llama, gemma = tiny_model().config, tiny_model("gemma2").config
    lora, qlora = FinetuneSettings(use_peft=True), FinetuneSettings(use_peft=True, quantization="4bit")
    gpu((7, 5))
    assert hardware.pick_dtype(CUDA, None, hardware.suits_float16(llama)) == torch.float16
    assert preflight._precision(qlora, llama, CUDA) == torch.float16
    assert preflight._precision(lora, llama, CUDA) == preflight._precision(qlora, gemma, CUDA) == torch.float32
    gpu((8, 0))
    assert preflight._precision(qlora, llama, CUDA) == torch.bfloat16


@pytest.mark.parametrize("scale", [stepper._FLOAT16_LOSS_SCALE, 4**14], ids=["usual", "overflowing"])
def test_float16_with_a_loss_scale_trains_like_float32_and_skips_no_step(job, tmp_path, monkeypatch, scale):
    job |= {"use_peft": True, "quantization": "4bit", "max_train_step": 3}
    xconst("finetune", **job | {"output_dir": tmp_path / "exact"})
    monkeypatch.setattr(preflight, "_precision", lambda *_: torch.float16)
    monkeypatch.setattr(stepper, "_FLOAT16_LOSS_SCALE", scale)
    xconst("finetune", **job)
    for ours, exact in zip(metrics(job["output_dir"]), metrics(tmp_path / "exact"), strict=True):
        assert [ours["loss"], ours["grad_norm"]] == pytest.approx([exact["loss"], exact["grad_norm"]], rel=0.02)


@pytest.mark.parametrize(("width", "plan"), [(100, "PaddedPlan"), (128, "VarlenPlan"), (512, "PaddedPlan")])
def test_a_head_that_flash_refuses_takes_the_padded_plan(width, plan, monkeypatch):
    monkeypatch.setattr(packed_attention, "has_flash", lambda device: True)
    assert packed_attention.plan_kind(tiny_model(head_dim=width).config, CUDA, torch.bfloat16).__name__ == plan


def test_recomputation_has_the_attention_kernels_of_the_forward_pass():
    objective, with_cudnn = CrossConstObjective(tiny_seq2seq(99), 0.1), []
    attention = objective.language_model.get_decoder().layers[0].self_attn
    attention.q_proj.register_forward_pre_hook(lambda *_: with_cudnn.append(torch.backends.cuda.cudnn_sdp_enabled()))
    assembly.recompute_activations(objective)
    objective(objective.batch(test_seq2seq.random_pairs())).loss.backward()
    assert with_cudnn == [False, False] and torch.backends.cuda.cudnn_sdp_enabled()


def test_fsdp_bfloat16_compilation_and_the_varlen_operator_train_together(job, tmp_path):
    job |= {"max_train_step": 3, "run_validation": False}
    fast = {"mixed_precision": True, "compile": True}
    output = finish(launch(2, *flags(**job | fast), script="tests/flash_on_the_cpu.py"))
    assert "flash forward" in output and "sharded over 2 ranks" in output
    xconst("finetune", **job | {"output_dir": tmp_path / "exact"})
    for ours, exact in zip(metrics(job["output_dir"]), metrics(tmp_path / "exact"), strict=True):
        assert [ours["loss"], ours["grad_norm"]] == pytest.approx([exact["loss"], exact["grad_norm"]], rel=0.03)


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.calls.append((operator.overloadpacket.__name__, args, kwargs))
        return operator(*args, **kwargs or {})


def test_fp8_gives_the_kernel_its_layouts_and_adds_gradients_up_in_full():
    with FakeTensorMode(), Operators() as seen:
        weight, x, gradient = (torch.empty(size, dtype=torch.bfloat16) for size in [(96, 64), (37, 64), (37, 96)])
        factors = [*fp8.quantize(weight), *fp8.quantize(weight.T.contiguous())]
        on_gpu = [torch.empty_strided(t.shape, t.stride(), dtype=t.dtype, device=CUDA) for t in [x, gradient, *factors]]
        context = SimpleNamespace(save_for_backward=lambda *saved: setattr(context, "saved_tensors", saved))
        assert fp8._Product.forward(context, on_gpu[0], *on_gpu[2:]).shape == (37, 96)
        assert fp8._Product.backward(context, on_gpu[1])[0].shape == (37, 64)
    products = [args for name, args, _ in seen.calls if name == "_scaled_mm"]
    assert [(first.stride(1), second.stride(0)) for first, second, *_ in products] == [(1, 1), (1, 1)]
    assert [args[-1] is True for args in products] == [True, False]


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "gpt_neox"])
def test_a_step_that_becomes_a_graph_never_waits_for_the_host(family, monkeypatch):
    class Watched:
        def __init__(self, device):
            self.forget = lambda: None

        def __call__(self, step, *inputs):
            with seen:
                return step(*inputs)

    seen, decoder = Operators(), test_search.decoder_for(copy.deepcopy(tiny_model(family)), dtype=torch.bfloat16)
    monkeypatch.setattr(searched_model, "Graphs", Watched)
    decoder.graphs = True
    test_search.decoded(decoder, test_search.random_jobs(3), 2)
    names = {name for name, *_ in seen.calls}
    assert "embedding" in names
    assert not names & {"_local_scalar_dense", "item", "nonzero", "masked_select", "equal", "lift_fresh", "unique"}


def test_a_checkpoint_is_written_in_bounded_pieces_and_resumes(job, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "PIECE_BYTES", 200_000)
    job |= {"max_train_step": 3, "save_every": 2}
    xconst("finetune", **job | {"output_dir": tmp_path / "unbroken"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("llama_recipes_ext.workflows.finetune.run.save_model", lambda *_: 1 / 0)
        xconst("finetune", **job)
    sizes = [path.stat().st_size for path in job["output_dir"].glob("checkpoints/*/shard-*")]
    assert len(sizes) > 5 and max(sizes) < 210_000
    xconst("finetune", **job)
    assert_same_run(job["output_dir"], tmp_path / "unbroken")


def test_a_save_that_outlasts_torchruns_patience_is_announced(monkeypatch, caplog):
    def said(**variables):
        caplog.clear()
        with monkeypatch.context() as patch, caplog.at_level(logging.INFO):
            for name, value in variables.items():
                patch.setenv(name, value)
            weights = {"all": torch.empty(6_740_000_000, device="meta")}
            timing.CheckpointTimer(SimpleNamespace(weights=weights, settings=FinetuneSettings()), 0)
        return caplog.text

    assert "up to 13 min of training" in said() and "torchrun" not in said()
    assert "after 30 s" in said(TORCHELASTIC_RUN_ID="1")
    assert "after 30 s" not in said(TORCHELASTIC_RUN_ID="1", TORCH_ELASTIC_SHUTDOWN_TIMEOUT="280")


@pytest.mark.parametrize(
    ("entry", "mount", "limit", "held", "unlimited"),
    [
        ("0::", "sys/fs/cgroup", "memory.max", "anon", "max"),
        ("4:memory:", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss", str(2**62)),
    ],
)
def test_a_slurm_jobs_limit_is_found(tmp_path, entry, mount, limit, held, unlimited):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"3:cpu:/other\n{entry}/slurm/job_7/step_0\n")
    for group, value in {"slurm": unlimited, "slurm/job_7": "1000", "slurm/job_7/step_0": unlimited}.items():
        (tmp_path / mount / group).mkdir(parents=True)
        (tmp_path / mount / group / limit).write_text(f"{value}\n")
        (tmp_path / mount / group / "memory.stat").write_text(f"file 600\n{held} 300\n")
    assert min(cgroups.cgroup_room(tmp_path)) == 700
