import torch
from torch_scatter import scatter_max


def test_the_largest_of_each_group():
    values, places = scatter_max(torch.tensor([1.0, 5.0, 3.0, 2.0]), torch.tensor([0, 0, 1, 1]))
    assert (values.tolist(), places.tolist()) == ([5, 3], [1, 2])
