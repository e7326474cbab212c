"""The processes that run a crawl."""
