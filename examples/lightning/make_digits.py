"""Write made-up images of MNIST's shape where Lightning's tests would download the real ones."""

from pathlib import Path

import torch

folder = Path("Datasets/MNIST/digits-0-1-2_nb-100")
folder.mkdir(parents=True, exist_ok=True)
torch.manual_seed(0)
for name in ("training.pt", "test.pt"):
    if not (folder / name).exists():
        images = torch.randint(0, 256, (300, 28, 28), dtype=torch.uint8)
        torch.save((images, torch.arange(300) % 3), folder / name)
