"""The built-in reducers."""

from collections.abc import Iterator

from mhopt import Plugin, hookimpl


@hookimpl
def mhopt_reducers() -> Iterator[Plugin]:
    for name, reference, summary in [
        ("isomap", "isomap:Isomap", "Isometric mapping"),
        ("pca", "pca:PCA", "Principal components"),
        ("umap", "umap:UMAP", "Uniform manifold approximation and projection"),
    ]:
        yield Plugin(name, f"{__name__}.{reference}", summary)
