"""The engine for a cluster: an OpenSearch index that all machines share."""
