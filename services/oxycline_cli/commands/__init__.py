"""One module for each command or group of commands. Each has an `app`, and is found by being here.

Import heavy packages inside the command, so that `--help` stays quick.
"""
