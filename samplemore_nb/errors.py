"""Errors whose message is meant for the user: it names the cause and what to do."""


class SamplemoreError(Exception):
    """Base of every error that the command line prints as one line."""


class InputError(SamplemoreError, ValueError):
    """An argument or a file cannot be used. Raised before any model call."""


class CallFailed(SamplemoreError):
    """One request failed after its retries. Its run gets status `error`, and the sweep goes on."""


class ServerUnusable(SamplemoreError, RuntimeError):
    """No request can succeed (server down, model missing, key refused, quota spent). The sweep ends, resumable."""


class StoreError(SamplemoreError, OSError):
    """A results folder cannot be read or written."""
