"""What a user can say about a file, and the limits on what is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from typer import Option

MAX_COLUMNS = 20_000  # a full sheet has 16,384
MAX_CELL = 1_000_000  # characters; a sheet's cell holds 32,767
MAX_LINE = 20_000_000  # characters: a thousand for each of the most columns


@dataclass(frozen=True)
class ReadOptions:
    """The options of every command that reads a table. `None` leaves the choice to the reader."""

    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet, by name or number.")] = None
    sep: Annotated[str | None, Option(metavar="CHAR", help="The separator: a character, tab or space.")] = None
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None
    skip: Annotated[int | None, Option(metavar="N", min=0, help="The number of lines above the header.")] = None
    no_header: Annotated[bool, Option("--no-header", help="Call the columns column1, column2 and so on.")] = False
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text's encoding, such as cp1250.")] = None
    date_format: Annotated[str | None, Option(metavar="FORMAT", help="dmy, mdy, ymd, or a pattern such as %Y%m%d.")] = (
        None
    )
    na: Annotated[Sequence[str], Option(metavar="[COL=]VALUE", help="A value that means a gap. Repeatable.")] = ()
    keep: Annotated[Sequence[str], Option(metavar="[COL=]VALUE", help="A suspect value that is real. Repeatable.")] = ()

    @property
    def header(self) -> bool:
        return not self.no_header
