"""Dates, time zones, and the periods that hold them."""
