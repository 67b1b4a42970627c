"""A signed-in visitor who reads the console's pages with no browser."""

from html.parser import HTMLParser

from starlette.testclient import TestClient

from teamlore.access.keyring import Keyring
from teamlore_gateway.app import create_app
from teamlore_gateway.origins import OriginCheck
from tests.support.harness import REPO, REVIEWER


class Page(HTMLParser):
    """The text, tags, links and hidden fields of a page's main part."""

    def __init__(self, response):
        super().__init__()
        self.status = response.status_code
        self.url = response.url
        self.tags = []
        self.links = []
        self.fields = {}
        self.cited = None
        self._words = []
        self._link = None
        self.feed(response.text.partition("<main")[2].partition(">")[2])
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.append(tag)
        if tag in ("dd", "td"):
            self._words.append(" ")
        if tag == "a":
            self._link = (len(self._words), attributes["href"])
        if attributes.get("type") == "hidden":
            self.fields[attributes["name"]] = attributes["value"]
        if attributes.get("aria-current") == "location":
            self.cited = attributes["id"]

    def handle_endtag(self, tag):
        if tag == "a":
            start, address = self._link
            self.links.append(("".join(self._words[start:]).strip(), address))

    def handle_data(self, data):
        self._words.append(data)


class Reader:
    def __init__(self, lore, principal=REVIEWER):
        keyring = Keyring(lore.database, {"token": principal})
        app = create_app(lore.backend, keyring, OriginCheck([], "127.0.0.1"))
        self.client = TestClient(app, "http://127.0.0.1")
        self.front = Page(self.client.post("/console/enter", data={"token": "token"}))

    def open(self, name, **parameters):
        parameters.setdefault("scope", f"repo:{REPO}")
        return Page(self.client.get(f"/console/{name}", params=parameters))

    def follow(self, page, text):
        addresses = [address for label, address in page.links if label == text]
        assert addresses, f"No link reads {text!r}: {page.links}"
        return Page(self.client.get(addresses[0]))

    def submit(self, page):
        return Page(self.client.post(page.url, data=page.fields))
