"""What both programs share on the command line, and the commands `write` and `show`."""
