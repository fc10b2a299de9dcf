"""The ops of the StableHLO specification, with CHLO and the custom calls that JAX writes."""
