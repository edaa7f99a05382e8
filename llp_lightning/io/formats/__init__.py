"""File formats: cells in and cells out, whatever they mean."""
