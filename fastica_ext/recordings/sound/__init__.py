"""Sound files: all code that calls a decoder or an encoder."""
