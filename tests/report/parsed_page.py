import re
from html.parser import HTMLParser

from textcls_spark.report.page import render_report


class ParsedPage(HTMLParser):
    """The elements, text nodes and table rows of a rendered report."""

    def __init__(self, report, language="en"):
        super().__init__()
        self.elements, self.text_nodes, self.rows = [], [], []
        self.feed(
            re.sub("<style>.*?</style>", "", render_report(report, language), flags=re.DOTALL)
        )
        self.text = " ".join(self.text_nodes)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, [name for name, _ in attributes]))
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if text := data.strip():
            self.text_nodes.append(text)
            if self.rows:
                self.rows[-1].append(text)
