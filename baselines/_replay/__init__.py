"""The replay store of the off-policy algorithms. It needs no TensorFlow."""
