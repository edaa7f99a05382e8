"""What stands in for labels: bags and their targets. Arrays in, arrays out."""

from llp_lightning.supervision.bags import Bags

__all__ = ["Bags"]
