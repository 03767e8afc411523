"""What each command does, one to a file."""
