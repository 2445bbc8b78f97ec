"""The names that snippets import from `latticeflow.core.dtypes`: `items` make up a `trace`, inside the `outputs`."""

from typing import Any

from solvers.dtypes.items import *  # noqa: F403
from solvers.dtypes.outputs import *  # noqa: F403
from solvers.dtypes.trace import *  # noqa: F403

RawSample = dict[str, Any]
