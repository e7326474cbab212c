"""What bytes say: links, text, metadata, fingerprints, sitemaps, feeds and seed files. No network, no database."""
