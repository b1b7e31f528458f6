"""One measured number, and its target if it has one."""

from dataclasses import dataclass


@dataclass
class Figure:
    label: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_met(self) -> bool:
        is_low_enough = self.at_most is None or self.value <= self.at_most
        return is_low_enough and (self.at_least is None or self.value >= self.at_least)

    def __str__(self) -> str:
        decimals = 0 if isinstance(self.value, int) or self.value >= 100 else 2
        line = f"{self.label:<52}{self.value:>8,.{decimals}f} {self.unit:<3}"
        if self.at_most is None and self.at_least is None:
            return line.rstrip()
        target = f"at least {self.at_least:<4}" if self.at_most is None else f"at most {self.at_most:<5}"
        return f"{line} {target} {'met' if self.is_met else 'MISSED'}"
