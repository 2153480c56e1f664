"""The unit that a number is in. Units are told apart, and never converted."""

import re
from typing import NamedTuple

# Each line lists the units of one quantity, and each unit's spellings.
_QUANTITIES = """
    BC bce|AD ce
    am|pm
    north °n|south °s|east °e|west °w
    % percent|‰
    $ dollar usd|€ euro eur|£ gbp|¥ yen|₹ rupee|cent ¢
    nm nanometer|mm millimeter|cm centimeter|m meter|km kilometer|inch inche|ft foot feet|yard|mile
    mg milligram|g gram|kg kilogram|tonne|oz ounce|lb
    ml milliliter|l liter|gal gallon
    ms millisecond|s sec second|min minute|h hr hour|day|week|month|yr year|decade|century centurie
    °c celsius|°f fahrenheit|kelvin
    rad radian|° degree
    j joule|kj|cal calorie|kcal|ev|kev|mev|gev
    w watt|kw|mw
    v volt|mv|kv
    hz|khz|mhz|ghz
    pa|kpa|atm
    byte|kb|mb|gb|tb
    mol|mmol
"""
_TABLE = [[unit.split() for unit in line.split("|")] for line in _QUANTITIES.strip().split("\n")]
_UNITS = {word.lower(): unit[0] for units in _TABLE for unit in units for word in unit}
_QUANTITY = {unit[0]: line for line, units in enumerate(_TABLE) for unit in units}
# Without these, a number in a reply would stand for another year, time or place.
SIDES = ("BC", "am", "pm", "north", "south", "east", "west")


class Formula(NamedTuple):
    """The key of an answer that may equal others with a different key."""

    latex: str
    unit: str = ""


def unit_of(before: str, after: str) -> str:
    """Return the known unit that the text around a number names, or ""."""
    after = re.sub(r"^ ?(?:° ?|degrees? )(?=\w)", "°", after.lower())
    word = re.match(r"[ -]?([%‰¢€]|°?[a-z.]*+)", after)
    assert word is not None
    name = re.sub(r"(?<=[a-z]t)re(?=s?$)", "er", word[1].replace(".", ""))
    sign = re.search(r"\b(?:bc|ad)(?= $)|[$€£¥₹](?= ?$)", before.lower())
    currency_or_era = sign[0] if sign and not after.startswith("$") else ""  # Not LaTeX's $5$.
    found = (
        name,
        name.removesuffix("s"),
        name[1:] if name.startswith("°") else "",
        currency_or_era,
    )
    return next((_UNITS[spelling] for spelling in found if spelling in _UNITS), "")


def units_differ(first: object, second: object) -> bool:
    """Tell whether two keys are in rival units. A plain number may be in any, but is no year BC."""
    units = {key.unit if isinstance(key, Formula) else "" for key in (first, second)}
    return len(units) > 1 and ("BC" in units or len(set(map(_QUANTITY.get, units))) == 1)
