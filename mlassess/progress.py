"""How long work tells a front end what it is doing, without knowing of any."""


class Progress:
    """Ignores everything. The command line overrides these methods to draw on stderr."""

    def update(self, label: str, done: int, total: int) -> None:
        """`done` of `total` steps are over; each label is one bar, which goes when it is full."""

    def note(self, message: str) -> None:
        """Something the user should know while waiting."""


SILENT = Progress()
