"""Rows that are no units: totals, and a header that stands again among the data."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from mismeasure.arrays import Bools, Floats
from mismeasure.data.cells import PADDING, Column, folded, literal
from mismeasure.data.source import Source
from mismeasure.errors import InputError, option
from mismeasure.notation.scales import Scale

TOTAL = r"(?:grand |sub-?)?totals?|sum|gesamt|summe"
"""In a file made by hand, these words alone are enough."""
MARGIN = (
    rf"(?i)[\s(_*]*((.+[\s(_-])?({TOTAL})([\s:(_-].*)?|all(\s.*)?|overall|both(\s.*)?|combined|pooled|margin|mean|"
    r"average|median|count|stdev|total[ei]|totaal|totalt|insgesamt|gesamtergebnis|ensemble|alle|tous|todos|合计|总计|合計|итого)"
    r"[\s:)_*]*"
)
"""These could be labels too, so the rest of the table must bear them out."""
SUBTOTAL = re.compile(rf"(?i)(.+?)[\s(_-]+(?:{TOTAL})[:)]?|(?:{TOTAL})[\s:(_-]+(?:for\s|of\s)?(.+?)[:)]?")
ROUNDING = 0.005
FOOTER_ROWS = 5


@dataclass(frozen=True, slots=True)
class Strays:
    """`used` are the model's columns, and `amount` is the count or probability of a tally."""

    source: Source
    used: Mapping[str, Column]
    declared: Mapping[str, Scale]
    amount: Column | None
    weight: Column | None = None

    def suspect(self) -> str:
        """SQL for a row that needs a closer look. It is cheap enough to ride on the pass that reads the data."""
        # The first tests spare numbers the regular expression.
        tests = [
            f"CASE WHEN strlen({cell}) > 2 AND ({cell} NOT BETWEEN '+' AND ':' OR contains({cell}, ' ')) "
            f"THEN regexp_full_match({cell}, {literal(MARGIN)}) ELSE false END"
            for cell in (column.sql for column in self._labelling())
        ]
        if self.source.handmade:
            first = self.source.columns[0]
            names = ", ".join(literal(name) for name in self._spellings())
            tests.append(f"{first.sql} IN ({names})" if first.name.strip(PADDING) else self._is_header())
        return f"({' OR '.join(tests) or 'false'})"

    def check(self, *, suspect: bool, filled: bool) -> None:
        """Refuse the table, given whether a pass over it found a suspect row, and any row but spacing."""
        if not filled:
            raise InputError(f"{self.source.name}: there is a header but no row of data. Check the file.")
        if suspect:
            self._check_headers()
            for column in self._labelling():
                self._check_totals(column)
        if self.source.small and self.source.reading.footer != 0:
            self._check_sums()

    def check_unlabelled(self, amounts: Floats, unlabelled: Bools, gappy: Bools) -> None:
        """The grand total is half of all the amounts or, with subtotals that leave cells empty, a third or less."""
        source, held = self.source, amounts[unlabelled].sum()
        rolled_up = (gappy & ~unlabelled).any() and amounts[~gappy].sum() == held
        if source.reading.footer != 0 and (2 * held == amounts.sum() or rolled_up):
            empty = " AND ".join([f"NOT {source.is_spacing()}", *map(source.is_empty, self.used.values())])
            raise InputError(
                f"{source.name}: a row without labels holds the sum of all the others, like a row of totals. "
                + self._advice(empty)
            )

    def _near(self) -> list[Column]:
        return list(dict.fromkeys([self.source.columns[0], *self.used.values()]))

    def _labelling(self) -> list[Column]:
        """Where a total may be named: in the first column or the model's, and anywhere in a tally or a small file."""
        if self.source.reading.footer == 0:
            return []
        columns = [*self._near(), *(self.source.columns if self.amount or self.source.small else [])]
        return [column for column in dict.fromkeys(columns) if not column.numeric and column != self.amount]

    def _check_totals(self, column: Column) -> None:
        source, text = self.source, self.source.text(column)
        amount = source.number(self.amount) if self.amount else "1"
        gap = " OR ".join(source.is_empty(other) for other in self._near() if other != column) or "false"
        margins = (
            f"regexp_full_match({other.sql}, {literal(MARGIN)})" for other in self._labelling() if other != column
        )
        corner = f"coalesce(sum({amount}) FILTER ({' OR '.join(margins) or 'false'}), 0)"
        rows = f"{source.numbered} WHERE NOT {source.is_spacing()}"
        labels = source.fetch(
            f"SELECT {text} AS label, count(*), coalesce(sum({amount}), 0), min(_row) AS first, bool_and({gap}), "
            f"{corner} "
            f"FROM {rows} AND regexp_full_match({column.sql}, {literal(MARGIN)}) GROUP BY label ORDER BY first"
        )
        if not labels:
            return
        ((whole, *ends),) = source.fetch(f"SELECT coalesce(sum({amount}), 0), min(_row), max(_row) FROM {rows}")
        listed = {
            level for name, scale in self.declared.items() if self.used.get(name) == column for level in scale.names
        }
        parts = self._parts(column, [label for label, *_ in labels])
        for label, count, held, row, gappy, corner in (found for found in labels if found[0] not in listed):
            plain = source.handmade and re.fullmatch(rf"(?i)({TOTAL}):?", label)
            # Where several columns have margins, the row that is in all of them goes into the whole evenly.
            adds_up = self.amount and any(
                part and math.isclose(times * part, whole, rel_tol=ROUNDING)
                for part, times in [(held, 2), *((corner, times) for times in range(3, 9))]
            )
            apart = count == 1 and (gappy or (row in ends and not self.amount))
            if adds_up or label in parts or ((plain or apart) if column in self._near() else (plain and apart)):
                advice = self._advice(f"{text} = {literal(label)}")
                raise InputError(f"{source.place(column, row)}: {label!r} looks like a row of totals. {advice}")

    def _check_sums(self) -> None:
        """Refuse a last row that holds the sum of a column, and has a second such sum or an empty cell."""
        source = self.source
        summed = [column for column in dict.fromkeys([*self.used.values(), self.weight]) if column]
        filled = f"NOT ({source.is_blank()})"
        tests = [
            f"count(*) FILTER ({number} != 0) > {2 if column == self.weight else 4} "
            f"AND abs(sum({number}) - 2 * arg_max_null({number}, _row)) < 1e-6 * abs(sum({number}))"
            for column, number in zip(summed, map(source.number, summed), strict=True)
        ]
        gap = " OR ".join(f"NOT isfinite(coalesce({source.number(column)}, 'nan'))" for column in self._near())
        ((row, gappy, *sums),) = source.fetch(
            f"SELECT {', '.join(['max(_row)', f'arg_max({gap}, _row)', *tests])} FROM {source.numbered} WHERE {filled}"
        )
        if any(sums) and sum(map(bool, sums)) + gappy > 1:
            place = source.place(summed[sums.index(True)], row)
            raise InputError(
                f"{place}: this is the sum of the rows above, like a total. {self._advice(f'_row = {row}')}"
            )

    def _parts(self, column: Column, labels: list[str]) -> set[str]:
        """The labels such as North Total, where North is a label too."""
        stems = {label: (found[1] or found[2]).lower() for label in labels if (found := SUBTOTAL.fullmatch(label))}
        if not stems:
            return set()
        text, wanted = f"lower({self.source.text(column)})", ", ".join(map(literal, stems.values()))
        held = self.source.fetch(f"SELECT DISTINCT {text} FROM {self.source.rows} WHERE {text} IN ({wanted})")
        return {label for label, stem in stems.items() if (stem,) in held}

    def _spellings(self) -> set[str]:
        names = {column.name.strip(PADDING) for column in self.source.columns} - {""}
        return {
            mark + form for name in names for form in (name, name.lower(), name.upper()) for mark in ("", "\ufeff")
        } | {column.name for column in self.source.columns if column.name}

    def _holds_name(self, column: Column) -> str:
        names = ", ".join(
            literal(other.name.strip(PADDING).lower()) for other in self.source.columns if folded(other.name)
        )
        return f"coalesce(lower({self.source.text(column)}) IN ({names}), false)"

    def _named(self) -> list[Column]:
        return [column for column in dict.fromkeys([*self._near(), *self.source.columns[:2]]) if folded(column.name)]

    def _is_header(self) -> str:
        return f"({' AND '.join(map(self._holds_name, self._named()))})"

    def _check_headers(self) -> None:
        """A row of the columns' names is a header, unless those words are labels of other rows too."""
        source = self.source
        if not source.handmade or len(source.columns) < 2:
            return
        header, some = self._is_header(), " OR ".join(map(self._holds_name, self._named()))
        ((row, elsewhere),) = source.fetch(
            f"SELECT min(_row) FILTER ({header}), bool_or(({some}) AND NOT {header}) FROM {source.numbered}"
        )
        if row and not elsewhere:
            raise InputError(
                f"{source.name}: row {row:,} is a second header, as when files are joined end to end. Check that the "
                "columns below it are in the same order, and remove it."
            )

    def _advice(self, condition: str) -> str:
        """How to settle whether the rows that meet the condition are data."""
        source = self.source
        if not source.main:
            return "Save the table alone in its file, with no row of totals."
        ((row,),), cut = (
            source.fetch(f"SELECT min(_row) FROM {source.numbered} WHERE {condition}"),
            source.reading.footer,
        )
        below = source.last_row("true" if cut else f"NOT ({source.is_blank()})") - row
        # A footer must hold nothing but totals and notes.
        columns = [*self.used.values(), *filter(None, [self.amount])]
        others = [
            f"coalesce(regexp_full_match({column.sql}, {literal(MARGIN)}), false)" for column in self._labelling()
        ]
        is_data = f"NOT ({' OR '.join([condition, *others, *map(source.is_empty, columns)])})"
        is_footer = below < FOOTER_ROWS and source.last_row(is_data) < row
        keep = "remove the footer from the file and pass" if cut else "pass"
        drop = f", or leave out the rows from row {row:,} on with {option('footer', (cut or 0) + below + 1)}"
        return f"Remove it{drop * is_footer}. To keep it as data, {keep} {option('footer', 0)}."
