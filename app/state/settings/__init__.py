"""Where settings come from: a file, the environment and the database."""
