"""A revised simplex method for linear programs of a few dozen rows."""

from collections.abc import Sequence

from rayhelm.planner.solver.problem import Effort

TOLERANCE = 1e-7
_PIVOTS_PER_ROW = 30  # Ends a degenerate cycle; the solution is feasible at every pivot.

Column = Sequence[tuple[int, float]]


class LinearProgram:
    """Maximises profit over x >= 0 with Ax <= limits. Columns can be added between solves."""

    def __init__(self, limits: Sequence[float], effort: Effort) -> None:
        rows = range(len(limits))
        self.duals = [0.0 for _ in rows]
        self._effort = effort
        self._columns: list[tuple[float, Column]] = [(0.0, ((row, 1.0),)) for row in rows]
        self._basis = list(rows)
        self._values = list(limits)
        self._inverse = [[0.0] * row + [1.0] + [0.0] * (len(rows) - row - 1) for row in rows]

    def add(self, profit: float, column: Column) -> int:
        self._columns.append((profit, column))
        return len(self._columns) - 1

    def values(self) -> dict[int, float]:
        """Return the positive variables, by the number that `add` gave."""
        pairs = zip(self._basis, self._values, strict=True)
        return {column: value for column, value in pairs if value > TOLERANCE}

    def solve(self) -> None:
        rows = len(self._basis)
        for _ in range(_PIVOTS_PER_ROW * rows):
            self._effort.left -= len(self._columns) // 3 + rows * (rows + 20) // 25 + 3
            entering, gain = self._most_gainful()
            if entering < 0 or not self._pivot(entering, gain):
                return

    def _most_gainful(self) -> tuple[int, float]:
        best, best_gain, duals = -1, TOLERANCE, self.duals
        for index, (gain, column) in enumerate(self._columns):
            for row, amount in column:
                gain -= duals[row] * amount
            if gain > best_gain:
                best, best_gain = index, gain
        return best, best_gain

    def _pivot(self, entering: int, gain: float) -> bool:
        inverse, values, column = self._inverse, self._values, self._columns[entering][1]
        rates = []
        leaving, step = -1, float("inf")
        for index, line in enumerate(inverse):
            rate = 0.0
            for row, amount in column:
                rate += line[row] * amount
            rates.append(rate)
            if rate > 1e-9 and values[index] < step * rate:
                leaving, step = index, values[index] / rate
        if leaving < 0:
            return False
        scale = rates[leaving]
        lead = [entry / scale for entry in inverse[leaving]]
        changing = [(row, entry) for row, entry in enumerate(lead) if entry]
        for index, rate in enumerate(rates):
            if rate:
                line = inverse[index]
                for row, entry in changing:
                    line[row] -= rate * entry
                values[index] = max(0.0, values[index] - rate * step)
        for row, entry in changing:
            self.duals[row] += gain * entry
        inverse[leaving], values[leaving], self._basis[leaving] = lead, step, entering
        return True
