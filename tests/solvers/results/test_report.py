import json
from html.parser import HTMLParser

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.solvers.support import solve


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.records = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][1].get("id") == "data":
            self.records += [json.loads(line) for line in data.split("\n") if line.strip()]


@settings(max_examples=15)
@given(text=st.text())
@example(text="</script><img src=x onerror=alert(1)><!--<script>/* data */\u2028")
def test_the_page_is_offline_holds_text_as_text_and_puts_misses_first(tmp_path_factory, text):
    rows = [{"q": "hit", "a": "hit"}, {"q": text, "a": text + "?"}]
    page = Page(solve(tmp_path_factory.mktemp("run"), rows=rows).out / "report.html")
    assert [tag for tag, _ in page.tags].count("script") == 2
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.tags)
    _, miss, hit = page.records
    assert (miss["outcome"], hit["outcome"], miss["transcript"]) == (
        "miss",
        "hit",
        [["user", text], ["assistant", text]],
    )
