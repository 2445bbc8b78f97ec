"""Stop strings. They can arrive in pieces, so text that might be the start of one is held back until that is clear."""

from collections.abc import Collection


class StopStrings:
    def __init__(self, stops: Collection[str]) -> None:
        self.stops, self.longest = stops, max(map(len, stops), default=0)
        self.held, self.stopped = "", False

    def push(self, piece: str) -> str:
        """The text that is now safe to show. A stop string and all after it never are."""
        if self.stopped:
            return ""
        text = self.held + piece
        # The one that ends first wins, so that the outcome does not depend on how the text was cut into pieces.
        if found := [(text.find(stop) + len(stop), text.find(stop)) for stop in self.stops if stop in text]:
            self.held, self.stopped = "", True
            return text[: min(found)[1]]
        starts = range(max(len(text) - self.longest + 1, 0), len(text))
        safe = next((i for i in starts if any(stop.startswith(text[i:]) for stop in self.stops)), len(text))
        self.held = text[safe:]
        return text[:safe]
