import base64
import json
import re

import numpy as np
import pytest

from metalchat_ref.errors import InputError
from metalchat_ref.trace import Trace, page, write_page
from tests import tiny


def test_the_page_holds_the_maps_and_the_guesses_and_keeps_text_as_text(tmp_path):
    model = tiny.model()
    model.name = "</script><!-- /* data */"
    trace = Trace(model, "é<b>", max_tokens=2)
    write_page(trace, tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text("utf-8")
    data = json.loads(re.search(r'type="application/json">([^<]*)</script>', html)[1])
    assert data["model"] == model.name and not re.search("https?:|innerHTML", html)
    roots = np.array([list(base64.b64decode(layer)) for layer in data["maps"]]).reshape(2, 6, -1) / 255
    np.testing.assert_allclose(roots**2, trace.attention[:, :, *np.tril_indices(len(trace.ids))], atol=0.004)
    assert [guess for guess, _ in data["guesses"][-1][4:-1]] == data["tokens"][5:]


def test_a_text_too_long_for_a_page_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_WEIGHTS", 600)
    with pytest.raises(InputError, match="10 tokens of this model, not 11"):
        write_page(Trace(tiny.model(), tiny.ids(11), max_tokens=0), tmp_path / "page.html")
