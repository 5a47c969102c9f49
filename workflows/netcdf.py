"""A finished data set as one netCDF file."""

import json

from hemosim.errors import InputError
from workflows import store
from workflows.folder import Folder
from workflows.store import Store, StoreLayout

NAME = "dataset.nc"
MAX_VARIABLE_BYTES = 2**31 - 4  # what SciPy's writer of netCDF 3 can state as a size


def check_fits(layout: StoreLayout, samples: int) -> None:
    for name, variable in layout.variables.items():
        if samples * variable.bytes_per_sample > MAX_VARIABLE_BYTES:
            raise InputError(
                f"netcdf: {name} would pass the 2 GB that netCDF 3 allows; convert dataset.zarr "
                "with xarray and the package netCDF4"
            )


def withdraw(folder: Folder, will_write: bool, samples: int) -> None:
    """Before a campaign: the copy of a data set that grows would be out of date."""
    if will_write:
        folder.claim(NAME)
    path = folder.path / store.NAME
    if not path.exists() or Store(path).samples < samples:
        folder.discard(NAME)


def write(data: Store, folder: Folder) -> None:
    import xarray as xr  # slow to import, and seldom needed

    dataset = xr.open_zarr(data.path, chunks=None)
    # Attributes in netCDF are flat.
    dataset.attrs = {
        key: json.dumps(value) if isinstance(value, dict | list) else value
        for key, value in dataset.attrs.items()
    }
    with folder.publishing() as draft:
        dataset.to_netcdf(draft / NAME, engine="scipy")
    print(f"As netCDF: {folder.path / NAME}")
