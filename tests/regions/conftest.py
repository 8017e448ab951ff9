from tests.data.conftest import read, write  # noqa: F401
from tests.workflows.conftest import decoded, on_the_cpu  # noqa: F401
