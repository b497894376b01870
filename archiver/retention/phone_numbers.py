"""A person's phone number, and the ways in which it gets written."""

import re
from contextlib import suppress

import phonenumbers
from phonenumbers import NumberParseException, PhoneNumberFormat, ValidationResult

from archiver.errors import UsageError

_BLANDS_REGION = "US"
"""Bland's examples write its numbers with no country code."""


class PhoneNumber:
    """No error that it raises has the number in it."""

    def __init__(self, text: str) -> None:
        spelled = re.sub(r"^\W*00", "+", text.strip())
        number = _parse(spelled, _BLANDS_REGION)
        if not number or not ("+" in spelled or phonenumbers.is_valid_number(number)):
            raise UsageError("That is not a whole phone number. Write it with its country code, like +12025550100.")
        self._number = number
        self._region = phonenumbers.region_code_for_country_code(number.country_code or 0)
        self._in_full = phonenumbers.format_number(number, PhoneNumberFormat.E164)

    def spellings(self) -> list[str]:
        """Bland does not say how it matches numbers, so it is asked for each of these."""
        national, international = (
            phonenumbers.format_number(self._number, style)
            for style in (PhoneNumberFormat.NATIONAL, PhoneNumberFormat.INTERNATIONAL)
        )
        spellings = [self._in_full, self._in_full[1:], re.sub(r"\D", "", national), national, international]
        if self._number.country_code == 1:
            spellings.append(international.removeprefix("+1 "))
        return list(dict.fromkeys(spellings))

    def is_written_as(self, value: object) -> bool:
        """A number with no country code is taken for North American if it can be, so as not to find a stranger."""
        text = str(value)
        if self._in_full[-4:] not in re.sub(r"\D", "", text):  # Parsing is slow, and the list may be everyone's.
            return False
        at_home = _parse(text, _BLANDS_REGION)
        if at_home and ("+" in text or phonenumbers.is_valid_number(at_home)):
            return self._is(at_home)
        return self._is(_parse(text, self._region)) or self._is(_parse(f"+{text}", _BLANDS_REGION))

    def _is(self, other: phonenumbers.PhoneNumber | None) -> bool:
        return other is not None and phonenumbers.format_number(other, PhoneNumberFormat.E164) == self._in_full


def _parse(text: str, region: str) -> phonenumbers.PhoneNumber | None:
    with suppress(NumberParseException):
        number = phonenumbers.parse(text, region)
        if phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE:
            return number
    return None
