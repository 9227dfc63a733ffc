"""The values of the `backend` fixture."""

HOST_BACKENDS = ("numpy", "simd")


def name_of(backend):
    """The name that `use_backend` takes."""
    return backend if backend in HOST_BACKENDS else "cuda"
