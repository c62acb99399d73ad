import importlib

import torch


def test_the_operator_adds():
    # After torch, which brings the libraries that it is linked against.
    ops = importlib.import_module("ops")
    assert ops.scaled_add(torch.tensor([1.0, 2.0]), torch.ones(2), 10).tolist() == [11, 12]
