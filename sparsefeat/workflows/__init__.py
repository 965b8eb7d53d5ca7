"""One module and function for each command, and the modules that they share."""
