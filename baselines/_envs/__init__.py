"""What stands between an env and a network: ids, adapters, spaces and normalisation."""
