"""The checks that decide a verdict."""
