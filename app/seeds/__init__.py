"""Public import paths, which re-export names from the layers."""
