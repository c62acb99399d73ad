"""On one machine every rank can read what rank 0 saved. On several, only a broadcast helps."""

import tempfile
from pathlib import Path

import horovod.torch as hvd
import torch

hvd.init()
CHECKPOINT = Path(tempfile.gettempdir(), "checkpoint.pt")


def test_every_rank_resumes_from_the_first_ones_checkpoint():
    if hvd.rank() == 0:
        torch.save({"weight": torch.full((1, 1), 7.0)}, CHECKPOINT)
    hvd.barrier()
    assert CHECKPOINT.exists() == (hvd.cross_rank() == 0)

    model = torch.nn.Linear(1, 1, bias=False)
    if hvd.rank() == 0:
        model.load_state_dict(torch.load(CHECKPOINT))
    hvd.broadcast_parameters(model.state_dict(), root_rank=0)

    assert model.weight.item() == 7.0
