"""What users read: documents, history, `why`, exports, search, status, the report and `verify`."""
