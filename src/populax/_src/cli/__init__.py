"""The `populax` command. It parses, calls the library and prints."""
