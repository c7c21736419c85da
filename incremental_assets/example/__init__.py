"""A small tea shop to try things on. It lives in ./shop, and its files arrive in batches."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration.yaml_file import own_file

FOLDER = Path("shop")
PIPELINE = FOLDER / "pipeline.yaml"
STORIES = {
    "2026-03-02": "The shop opens with 4 teas and 5 orders.",
    "2026-03-03": (
        "Order 1006 is new and unusually large, 1002 has shipped, 1003 is sent again as it was, an old version of 1001 "
        "comes late, and the amount of 1007 is 'n/a'. Sencha costs more."
    ),
    "2026-03-04": "Order 1007 comes with its amount, 1004 is cancelled, and Rooibos has left the price list.",
}

_BUNDLE = Path(__file__).parent
_IN_A_CLONE = (Path("workspace.yaml"), Path("incremental_assets/example/pipeline.yaml"))


def default_pipeline() -> Path:
    """Return the file to load when none is named: the user's own, or in the root of a clone the shop's.

    Anywhere else the shop would pass for a pipeline that has run, where a job was only started in the wrong folder.
    """
    own = own_file()
    if own:
        return own
    if all(path.is_file() for path in _IN_A_CLONE):
        return install()
    raise DeclarationError(
        f"There is no pipeline.yaml in {Path.cwd()}. Go to the folder that has it, name it in "
        "INCREMENTAL_ASSETS_PIPELINE, or write one with `incremental-assets init`. "
        f"To try the example, run `python -m incremental_assets.example`, and go to ./{FOLDER}."
    )


def install() -> Path:
    """Set the shop up with its first batch, unless it is there. Return the path of its pipeline.yaml."""
    if not FOLDER.exists():
        _create_shop()
    if not PIPELINE.exists():
        raise DeclarationError(
            f"{FOLDER.absolute()} exists and is not the example. Move it, run from another folder, "
            "or name your own pipeline in INCREMENTAL_ASSETS_PIPELINE."
        )
    return PIPELINE


def deliver_next() -> str | None:
    """Put the next batch in the landing folders, and return its day, or None after the last."""
    install()
    for day in STORIES:
        if not any(FOLDER.glob(f"landing/*/*_{day}.csv")):
            _deliver(day, FOLDER)
            return day
    return None


def _create_shop() -> None:
    """Make the folder appear whole, since Dagster loads the definitions in several processes at once."""
    with TemporaryDirectory(prefix=".shop-", dir=".") as scratch:
        draft = Path(scratch, FOLDER)
        first_day = min(STORIES)
        _deliver(first_day, draft)
        shutil.copyfile(_BUNDLE / PIPELINE.name, draft / PIPELINE.name)
        try:
            draft.rename(FOLDER)
        except OSError:
            if not PIPELINE.exists():  # otherwise another process was first
                raise


def _deliver(day: str, shop: Path) -> None:
    for file in _BUNDLE.glob(f"batches/*_{day}.csv"):
        table = file.name.partition("_")[0]
        landing = shop / "landing" / table
        landing.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, landing / file.name)
