"""StableHLO modules, which JAX writes into a SavedModel or a `jax.export` file."""
