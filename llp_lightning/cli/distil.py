"""``lightning distil``: a static encoder from any other."""

from pathlib import Path

from llp_lightning._utils.errors import require
from llp_lightning._utils.staging import check_writable, staged
from llp_lightning.cli.options import Parser, command_line


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Write a static encoder, which is far faster than its source and less accurate.")
    parser.add_argument("encoder", help="a Hugging Face encoder, or its folder")
    parser.add_argument("--out", type=Path, metavar="FOLDER", required=True, help="the folder to write")
    flags = parser.parse_args(arguments)
    out = flags.out.expanduser()
    require(not out.exists(), f"{out} exists. Choose another --out.")
    check_writable(out)

    from llp_lightning.models.encoders.distilling import distil

    with staged(out, may_replace=lambda found: False) as draft:
        distil(flags.encoder, draft)
    print(f"Wrote {out}. To learn with it, add this to `lightning fit`:\n  {command_line('--encoder', str(out))}")
