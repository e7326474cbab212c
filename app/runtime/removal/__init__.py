"""Jobs that erase from a corpus: retention and purges."""
