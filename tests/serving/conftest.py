import pytest

from llama_recipes_ext.config.translation import KEY_VARIABLE
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.server.detection import Detector
from tests.serving.support import Echo, serving
from tests.support import SAMPLE


@pytest.fixture(scope="module", autouse=True)
def no_inherited_key():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(KEY_VARIABLE, raising=False)
        yield


@pytest.fixture(scope="module")
def port():
    with serving(Echo(), max_body_bytes=20_000, max_texts=40) as port:
        yield port


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    """For English, German, French and Spanish."""
    path = tmp_path_factory.mktemp("detector") / "lid.bin"
    LanguageIdentifier.train([item for row in SAMPLE[:200] for item in row.items()], path)
    return Detector.at_hand(path, None)
