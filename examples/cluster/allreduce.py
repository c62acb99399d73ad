"""Each rank gives its number plus one, so two ranks sum to 3."""

import socket

import horovod.torch as hvd
import torch

hvd.init()
total = hvd.allreduce(torch.tensor(hvd.rank() + 1), op=hvd.Sum)
print(f"rank {hvd.rank()} of {hvd.size()} on {socket.gethostname()}: sum {total}")
