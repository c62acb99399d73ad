import torch
from deepspeed.ops.adam import DeepSpeedCPUAdam


def trained(optimizer_class):
    weights = torch.nn.Parameter(torch.linspace(-1, 1, 100))
    optimizer = optimizer_class([weights], lr=0.1, weight_decay=0.01)
    for _ in range(3):
        optimizer.zero_grad()
        (weights - 2).square().sum().backward()
        optimizer.step()
    return weights.detach()


def test_cpu_adam_is_precompiled_and_agrees_with_torch():
    from deepspeed.git_version_info import installed_ops

    assert installed_ops["cpu_adam"]
    assert torch.allclose(trained(DeepSpeedCPUAdam), trained(torch.optim.AdamW), atol=1e-5)
