"""The link graph: its edges, and PageRank."""
