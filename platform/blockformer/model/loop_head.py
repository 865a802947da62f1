"""The head that finds loops."""

from blockformer.model.base import Head


class LoopHead(Head):
    def __init__(self, width: int, patch: int) -> None:
        super().__init__()
