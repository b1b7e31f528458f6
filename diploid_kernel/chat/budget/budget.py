"""How much room a prompt has, and each block's part of it."""

from collections.abc import Mapping
from typing import Any

from ...acp.engine import Engine
from ...errors import SettingsError, suggest
from ...journal.state import ChatState
from .table import BLOCKS

ASSUMED_WINDOW = 128_000
_COMPACT_BELOW = 16_000
_SMALL_MODEL_RATIO = 3.5  # its reports say nothing, since it drops context as it goes
_SMALL_MODEL_TOKENS = {"promoted": 200, "recall": 300, "notes": 300, "error": 1500}  # and 100 for any other block


class Budget:
    def __init__(self, settings: Mapping[str, Any], engine: Engine, state: ChatState) -> None:
        """`settings` are those under `budget`."""
        self._settings, self._engine = settings, engine
        calibration = state.calibrations[engine.key]
        self._is_measured = calibration.is_measured and not engine.small
        self.ratio = _SMALL_MODEL_RATIO if engine.small else calibration.ratio
        known = [size for size in (settings.get("window"), calibration.window) if size]
        self.window: int = min(known, default=ASSUMED_WINDOW)
        self._is_assumed = not known
        mode = settings.get("compact", "auto")
        self.is_compact = mode == "on" or (mode == "auto" and (self.window < _COMPACT_BELOW or engine.small))
        # In steps, or a block that is cut would change, and be sent again, with every report.
        self._steady_ratio = max(int(self.ratio * 2) / 2, 0.5)
        self.characters = int(self.window * self._steady_ratio)
        check_blocks(settings)

    def cap(self, name: str) -> int:
        """In characters; 0 for a block that is left out."""
        block, settings = BLOCKS[name], self._settings
        if not block.required and (name in settings.get("deny", ()) or name not in settings.get("allow", BLOCKS)):
            return 0
        if name in settings.get("caps", ()):
            return int(settings["caps"][name])
        cap = self._engine.history_limit if name == "history" else block.cap
        if self.is_compact and block.compact is not None:
            cap = min(cap, block.compact)
        if self._engine.small:
            return cap if name == "history" else min(cap, int(_SMALL_MODEL_TOKENS.get(name, 100) * self._steady_ratio))
        return min(cap, int(self.characters * block.share))

    def __str__(self) -> str:
        window = f"{self.window:,} tokens{' (assumed)' * self._is_assumed}"
        ratio = f"{self.ratio:.1f} characters a token ({'measured' if self._is_measured else 'assumed'})"
        return f"{window}, {ratio}{', compact' * self.is_compact}"


def check_blocks(settings: Mapping[str, Any]) -> None:
    """Here and not with the other settings, since blocks can be added at any time."""
    for setting in ("allow", "deny", "caps"):
        for name in settings.get(setting, ()):
            if name not in BLOCKS:
                raise SettingsError(f"budget > {setting} names {name}, which is no block. {suggest(name, BLOCKS)}")
            if setting == "deny" and BLOCKS[name].required:
                raise SettingsError(f"budget > deny names {name}, which every prompt needs. Give it a cap instead.")
