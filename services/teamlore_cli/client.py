"""The client that commands call the gateway with."""

from teamlore import Client


class CommandClient(Client):
    """A client without keep-alive connections, so that httpx is imported only for a proxy.

    Importing httpx would nearly double the time of a command such as `teamlore status`.
    """

    _keep_alive = False
