"""The built-in plugins. They use only the public names of `mhopt`, as anyone's would."""
