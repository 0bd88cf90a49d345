"""Senders of files, each of which knows what its tables must hold. Nothing here asks forebay."""
