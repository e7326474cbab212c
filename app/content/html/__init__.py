"""From a response's bytes to a tree, its links and its directives."""
