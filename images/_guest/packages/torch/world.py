from __future__ import annotations
LAUNCHERS = ("gloo", "mpi")
def summed(values: list[float]) -> tuple[int, int, list[float]]:
    import torch
    import torch.distributed as dist
    dist.init_process_group("gloo")
    total = torch.tensor(values)
    dist.all_reduce(total)
    result = dist.get_rank(), dist.get_world_size(), total.tolist()
    dist.barrier()
    dist.destroy_process_group()
    return result
