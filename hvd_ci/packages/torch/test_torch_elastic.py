from __future__ import annotations

from hvd_ci.guest.suites import elastic


def test_a_job_loses_a_host_and_goes_on() -> None:
    elastic.assert_goes_on(__file__)


def work() -> None:
    import horovod.torch as hvd
    import torch

    hvd.init()
    model = torch.nn.Linear(1, 1, bias=False)
    model.weight.data.zero_()
    optimizer = hvd.DistributedOptimizer(
        torch.optim.SGD(model.parameters(), lr=1.0), named_parameters=model.named_parameters()
    )

    def descend(slope: float) -> float:
        optimizer.zero_grad()
        model(torch.tensor([slope])).sum().backward()
        optimizer.step()
        return float(model.weight.item())

    elastic.train(hvd, hvd.elastic.TorchState(model, optimizer, steps=[]), descend)


if __name__ == "__main__":
    work()
