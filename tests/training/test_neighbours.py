import numpy as np
import torch

from llp_lightning.training.neighbours import nearest


def test_neighbours_by_vectors_and_by_rare_words():
    # Texts 2n and 2n + 1 have one vector. Texts n and n + 30 share a word, but for 0 and 30.
    vectors = torch.eye(30).repeat_interleave(2, 0)
    texts = [f"the word{n % 30}" if n % 30 else "the" for n in range(60)]
    found = nearest(texts, vectors, 1, 2, np.random.default_rng(0))
    assert found.by_vectors.tolist() == [[n ^ 1] for n in range(60)]
    assert found.by_words.tolist() == [[(n + 30) % 60 if n % 30 else n] for n in range(60)]
    assert found.average(np.arange(60.0)[:, None])[2] == (2 + 3 + 32) / 3
