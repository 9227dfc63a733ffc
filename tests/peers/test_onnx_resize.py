"""`resize` against the operator's schema, and against ONNX Runtime on a long axis."""

import inspect

import numpy as np
import onnx
import pytest

from cuops.compat.onnx import resize
from cuops.resample.conventions.onnx import COORDINATES
from tests.agreement.rows_onnx import runtime_resize
from tests.samples import noise


def test_the_signature_is_the_schemas():
    schema = onnx.defs.get_schema("Resize", 19)
    parameters = inspect.signature(resize).parameters
    assert list(parameters) == [*(i.name for i in schema.inputs), *sorted(schema.attributes)]
    for name, attribute in schema.attributes.items():
        default = onnx.helper.get_attribute_value(attribute.default_value)
        assert parameters[name].default == (default.decode() if type(default) is bytes else default)


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize(("mode", "antialias"), [("nearest", 0), ("linear", 0), ("cubic", 1)])
def test_float32_positions_on_long_axes(mode, antialias, coordinates):
    options = {"mode": mode, "antialias": antialias, "coordinate_transformation_mode": coordinates}
    roi = np.float32([0, 0, 0.1, -0.1, 1, 1, 1.1, 0.8])
    for source, size in (((4000, 3), (3001, 2)), ((3, 3001), (5, 4000))):
        inputs = noise((1, 1, *source)), roi, None, np.int64([1, 1, *size])
        expected = runtime_resize(*inputs, **options)
        np.testing.assert_allclose(resize(*inputs, **options), expected, rtol=0, atol=1e-5)
