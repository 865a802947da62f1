import torch

from training_runs import ddp, unbroken, weights


def test_three_ranks_learn_what_one_does_and_resume_to_the_bit(tmp_path):
    changes = {"data.batch_size": 6, "data.train_batches": 6}
    ddp(tmp_path, 3, changes, "resume")
    assert (weights(tmp_path / "whole") - unbroken(**changes)).abs().median() < 1e-6
    assert torch.equal(weights(tmp_path / "resumed"), weights(tmp_path / "whole"))
