"""From a user's choice of network, or a file's description of one, to Keras layers."""
