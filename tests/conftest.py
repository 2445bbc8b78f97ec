import os
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, settings

ASSETS = TemporaryDirectory()  # or each of the tests' models would leave a digest in the user's cache
os.environ["HF_ASSETS_CACHE"] = ASSETS.name

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
