"""A regular package, so that the `tests` folder that tf2onnx installs is no part of it."""
