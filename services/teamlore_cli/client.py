"""The client that commands call the gateway with."""

from teamlore import Client


class CommandClient(Client):
    """A client for a short run. It keeps no connection, so it loads httpx only for a proxy.

    Loading httpx would nearly double the time of a command such as `teamlore status`.
    """

    _keep_alive = False
