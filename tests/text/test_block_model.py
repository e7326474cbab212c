import numpy as np
import pytest

from longline.content.text.block_model import LEAVES, Forest
from longline.content.text.words import split_words


def test_a_forest_sends_each_block_to_its_leaf():
    """The tree is: if row 0 <= 5 then (if row 1 <= 0.5 then -2 else 1) else 3."""
    leaves = np.zeros((1, LEAVES))
    leaves[0, :3] = -2, 1, 3
    ruled_out = np.array([[0b11], [0b01]], np.uint16)
    forest = Forest(np.array([0, 1]), np.array([5, 0.5]), np.array([[0], [1]]), ruled_out, leaves)
    chances = forest.chances(np.tile([[5, 5, 6, 6], [0, 1, 0, 1]], 100))
    assert np.log(chances / (1 - chances)) == pytest.approx([-2, 1, 3, 3] * 100)


def test_words_part_at_signs_and_capitals_and_are_known_by_their_start():
    words = split_words(["cookieBanner ad-1", "", "ADVERTISEMENT é"])
    stems = [int(stem).to_bytes(8, "little").rstrip(b"\0").decode() for stem in words.stems]
    assert stems == ["cookie", "banner", "ad", "advert", "é"]
    assert words.owners.tolist() == [0, 0, 0, 2, 2]
