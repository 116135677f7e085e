"""`inquest why` names the line that made the bad value."""

import pytest

from origins import CASES, LARGE, SMALL, check_case, check_planted


@pytest.mark.parametrize("name", CASES)
def test_the_origin_of_a_case(name):
    check_case(name)


@pytest.mark.parametrize("name", SMALL)
def test_the_origin_in_a_small_program(name):
    check_planted(SMALL[name])


@pytest.mark.parametrize("name", [name for name in LARGE if not name.startswith("crystal")])
def test_the_origin_in_a_large_program(name):
    check_planted(LARGE[name])
