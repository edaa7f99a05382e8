"""The command line. Each command imports only what it needs: Lightning alone takes seconds."""

from llp_lightning.cli.entry import main
