"""Whether a host is a name or an address."""

from ipaddress import IPv4Address, IPv6Address, ip_address


def address_of(host: str) -> IPv4Address | IPv6Address | None:
    """The IP address that a host spells, or `None` if it is a name."""
    try:
        return ip_address(host)
    except ValueError:
        return None
