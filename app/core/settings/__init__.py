"""Every setting with its type and default, and how a user's value becomes one."""
