"""The name under which Lakana's assets import the same things."""

import sys

import lochan

sys.modules[__name__] = lochan
