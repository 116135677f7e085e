"""`inquest why` inside a real container, where the decoder is borrowed from outside."""

import pytest

from origins import origin_of, why
from test_podman import engine  # noqa: F401


@pytest.mark.parametrize("image", ["glibc", "musl"])
def test_the_origin_is_found_in_a_container(engine, image):  # noqa: F811
    report = why(*engine.run(image, "app"))
    origin = origin_of(report)
    assert (report["runs"], origin["uncertain"]) == (1, False), origin["findings"]
    assert origin["chain"][-1]["function"] == "shape_area"
    assert origin["frames"][-1]["module_index"] >= 0 and origin["line"]
