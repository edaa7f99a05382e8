"""What stands in for labels: bags and their targets. Arrays in, arrays out."""

from llp_lightning.supervision.bags import Bags, draw_bags

__all__ = ["Bags", "draw_bags"]
