"""Count failed sign-ins. A good link never asks here, so nobody can be locked out."""

import threading
from collections import deque

WINDOW_S = 600
FROM_ONE_ADDRESS, IN_ALL = 10, 100


class Failures:
    """Remembers only those within the limits, so never more than IN_ALL."""

    def __init__(self) -> None:
        self.recent: deque[tuple[float, str]] = deque()
        self._lock = threading.Lock()

    def add(self, address: str, now_s: float) -> int:
        """How many more may follow from this address, or -1 if this one is past a limit."""
        with self._lock:
            while self.recent and self.recent[0][0] <= now_s - WINDOW_S:
                self.recent.popleft()
            own = sum(each == address for _, each in self.recent)
            left = min(FROM_ONE_ADDRESS - own, IN_ALL - len(self.recent))
            if left:
                self.recent.append((now_s, address))
            return left - 1
