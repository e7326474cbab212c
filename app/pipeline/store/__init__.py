"""The store stage: the commit of a visit."""
