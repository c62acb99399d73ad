from __future__ import annotations

from pathlib import Path
from typing import Any

import horovod.torch as hvd
import torch

from hvd_ci.guest.suites.world import ON_GPU, RANKS, device, own_gpu, release  # noqa: F401 (device is a fixture)

try:
    import pytorch_lightning as pl
except ModuleNotFoundError as error:
    if error.name != "pytorch_lightning":
        raise
    import lightning.pytorch as pl


class Line(pl.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def loss(self, batch: Any) -> Any:
        inputs, targets = batch
        assert inputs.is_cuda == ON_GPU
        return torch.nn.functional.mse_loss(self.layer(inputs), targets)

    def training_step(self, batch: Any, batch_idx: int) -> Any:
        return self.loss(batch)

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        self.log("val_loss", self.loss(batch))

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD(self.parameters(), lr=0.02)


def _trainer_options() -> dict[str, Any]:
    version = release(pl.__version__)
    if version < (1, 5):
        return {"accelerator": "horovod", "gpus": int(ON_GPU), "progress_bar_refresh_rate": 0}
    options: dict[str, Any] = {"strategy": "horovod", "enable_progress_bar": False}
    if ON_GPU:
        options.update({"gpus": 1} if version < (1, 7) else {"accelerator": "gpu", "devices": 1})
    return options


def test_fit_with_a_top_k_checkpoint(tmp_path: Path) -> None:
    hvd.init()
    assert hvd.size() == RANKS
    if ON_GPU:
        own_gpu(hvd, "torch", torch.cuda.device_count() if torch.cuda.is_available() else 0)
    inputs = torch.linspace(-1, 1, 16 * RANKS).reshape(-1, 2)
    data = torch.utils.data.TensorDataset(inputs, inputs.sum(1, keepdim=True) + 3)
    torch.manual_seed(hvd.rank())
    model = Line()
    # More epochs than are kept, so that the ranks have to agree on replacing a checkpoint.
    folder = hvd.broadcast_object(str(tmp_path), name="folder")
    checkpoint = pl.callbacks.ModelCheckpoint(dirpath=folder, monitor="val_loss", save_top_k=2)
    trainer = pl.Trainer(
        default_root_dir=folder,
        max_epochs=4,
        callbacks=[checkpoint],
        logger=False,
        **_trainer_options(),
    )

    trainer.fit(model, *(torch.utils.data.DataLoader(data, batch_size=4) for _ in range(2)))

    weights = torch.cat([each.detach().cpu().flatten() for each in model.parameters()])
    everyones = hvd.allgather(weights.unsqueeze(0), name="weights").tolist()
    assert everyones == [everyones[0]] * RANKS
    losses = [float(loss) for loss in checkpoint.best_k_models.values()]
    assert len(losses) == 2
    assert losses[1] < losses[0]
    assert len(list(Path(folder).glob("*.ckpt"))) == 2
    assert Path(checkpoint.best_model_path).is_file()
