"""The built-in recipes, and the tables that they run on."""

from collections.abc import Iterator

from mhopt import Plugin, hookimpl


@hookimpl
def mhopt_recipes() -> Iterator[Plugin]:
    for name, summary in [
        ("air", "PM2.5 by MLP-PSO, ENN-GA, SVR-BO and their ensembles"),
        ("enose", "Electronic nose: PCA, ISOMAP and UMAP with LightGBM and XGBoost"),
        ("landfill", "Leachate and groundwater quality by ELM-GWO"),
        ("residue", "Dry residue by KNN with the improved grey wolf optimizer"),
        ("river", "River EC and TDS by MEP and random forest"),
    ]:
        yield Plugin(name, f"{__name__}:{name}.toml", summary)
