"""Find the proxy that the environment names for a gateway."""

from urllib.parse import SplitResult

from teamlore.common.hosts import is_this_machine


def proxy_for(gateway: SplitResult) -> str | None:
    """Return the proxy's URL, or None to connect directly. Loopback is always direct."""
    if is_this_machine(gateway.hostname or ""):
        return None
    # Commands that use the embedded gateway need not wait for this import.
    import urllib.request

    proxy = urllib.request.getproxies().get(gateway.scheme)
    if not proxy or urllib.request.proxy_bypass(gateway.netloc):
        return None
    # A proxy is often written as a bare host:port.
    return proxy if "://" in proxy else f"http://{proxy}"
