"""Settings of the commands that judge runs, or pass them on."""

from typing import Annotated, Literal

from pydantic import Field

from skinray.settings.base import CommandSettings, HardwareSettings, LabelledSettings, Names, Where


class EvaluateSettings(LabelledSettings):
    run: Where
    """The run to judge"""
    labels: Where | None = None
    """A table of true diagnoses, or "folders" if each class has its own"""
    masks: Where | None = None
    """The true masks"""
    part: Literal["train", "val", "test"] = "test"
    """The part of --split to judge"""
    by: Names = ()
    """Also give the results for each value of these columns, parted by commas"""


class AuditSettings(LabelledSettings):
    run: Where
    """The run to audit"""
    labels: Where | None = None
    """A table of diagnoses, or "folders" if each class has its own"""


class ReportSettings(EvaluateSettings):
    run: Where
    """The run to show"""
    photos: Annotated[int, Field(ge=0, le=10_000)] = 1500
    """The most photos in the gallery; it holds fewer if the page would pass 20 MB"""


class ExportSettings(CommandSettings):
    run: Where
    """The run to export"""
    dest: Where
    """A new file for csv; a new folder for isic"""
    format: Literal["csv", "isic"] = "csv"
    """A spreadsheet, or the files of an ISIC challenge submission"""


class ReproduceSettings(HardwareSettings):
    data: Where
    """A folder that holds data sets, under the names that they are published with"""
    out: Where
    """Folder for the tables, runs and models; the same command again does only what is left"""
    paper: Literal["1", "2", "both"] = "both"
    """Whose tables to redo"""
    leaky_sample: Annotated[int, Field(ge=50)] = 2000
    """The most photos of a data set whose eight views go through the first paper's protocol"""
