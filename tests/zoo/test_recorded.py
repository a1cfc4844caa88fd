"""Full-size GPT-2 as it was recorded on a GPU. This needs no PyTorch."""

import trtlab
from tests.recorded import DATA


def test_gpt2_has_three_axes_an_empty_past_and_outputs_of_the_right_size():
    study = trtlab.load(DATA / "studies" / "rtx-gpt2.trtlab")
    memory = study.memory
    assert memory[["batch", "sequence", "past"]].to_numpy().tolist() == [[1, 1, 0], [1, 1, 64], [2, 32, 128]]
    assert memory["shape"][2].endswith("attention_mask:2x160,position_ids:2x32,past_key_values.*:2x12x128x64")
    assert memory.input_bytes[0] == 3 * 8
    numbers = memory.sequence * 50257 + 24 * (memory.past + memory.sequence) * 768
    assert list(memory.output_bytes) == list(4 * memory.batch * numbers)
    assert study.timings.order.notna().all()
    assert list(study.latency.warm_kernels) == [False] * 3
