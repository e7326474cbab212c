"""The public path of the reader of seed files."""

from longline.content.seeds.seed_file import SeedLine, read_seeds

__all__ = ["SeedLine", "read_seeds"]
