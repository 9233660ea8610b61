"""TensorFlow set-up, compilation, the optimiser and fast acting."""
