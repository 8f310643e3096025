"""Benchmarks of Lochan beside its peers. Run them with `./dev bench`."""
