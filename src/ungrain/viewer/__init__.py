"""The viewer: a server on loopback, and the static page in ``page/`` that it answers."""
