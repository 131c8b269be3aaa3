"""From an unknown feed to a config that works: `calmon init` and `calmon check`."""
