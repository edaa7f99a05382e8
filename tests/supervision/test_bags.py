import pytest

from llp_lightning import InputError
from llp_lightning.supervision import Bags


@pytest.mark.parametrize("label", [-1, 2, 0.5, "a"])
def test_a_label_that_is_no_class_is_counted_for_none(label):
    with pytest.raises(InputError, match="numbered from 0 to 1"):
        Bags.from_labels([0, 0, 0], [0, 1, label], 2)


def test_a_text_outside_every_bag_needs_no_label():
    assert Bags.from_labels([0, 0, -1], [0, 0, -1], 2).upper.tolist() == [[2, 0]]
