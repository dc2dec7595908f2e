"""The subcommands of `breakeven`. Each is the `command` of the module with its name."""
