"""The console's pages over HTTP, in the test's own process and with no browser."""

from html.parser import HTMLParser

from starlette.applications import Starlette
from starlette.testclient import TestClient

from teamlore.access.keyring import Keyring
from teamlore_gateway.console.signing_in import SignIns
from teamlore_gateway.console.site import Site
from teamlore_gateway.origins import OriginCheck
from tests.support.harness import REPO, REVIEWER

INLINE_TAGS = ("a", "code", "em", "mark", "span", "strong", "time")


class Page(HTMLParser):
    """The text, links and forms of a page's main part."""

    def __init__(self, http, reply):
        super().__init__()
        self.http = http
        self.status = reply.status_code
        self.url = reply.url
        self.markup = reply.text
        self.tags = []
        self.links = []
        self.buttons = []
        self.checkboxes = []
        # The id of the turn that a citation led to.
        self.cited = None
        self._words = []
        # By tag: the attributes of the latest such element, and where its text starts.
        self._opened = {}
        self._fields = {}
        # For each button: the address and the fields that pressing it sends.
        self._posts = []
        self.feed(self.markup.partition("<main")[2].partition(">")[2])
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.append(tag)
        if tag not in INLINE_TAGS:
            self._words.append(" ")
        self._opened[tag] = (attributes, len(self._words))
        if tag == "form":
            self._fields = {}
        if attributes.get("type") == "hidden":
            self._fields.setdefault(attributes["name"], []).append(attributes["value"])
        if attributes.get("form") == "bulk" and attributes.get("name") == "proposal":
            self.checkboxes.append(attributes["value"])
        if attributes.get("aria-current") == "location":
            self.cited = attributes["id"]

    def handle_endtag(self, tag):
        if tag not in ("a", "button", "textarea"):
            return
        attributes, start = self._opened[tag]
        text = "".join(self._words[start:])
        if tag == "a":
            self.links.append((text.strip(), attributes["href"]))
        elif tag == "textarea":
            self._fields[attributes.get("name")] = text
        else:
            self._add_button(text, attributes)

    def handle_data(self, data):
        self._words.append(data)

    def _add_button(self, label, attributes):
        form, _ = self._opened["form"]
        fields = dict(self._fields)
        if "name" in attributes:
            fields[attributes["name"]] = attributes["value"]
        self.buttons.append(label)
        self._posts.append((form.get("action", self.url), fields))

    def press(self, label, **typed):
        """Send the form of the first button with this label."""
        address, fields = self._posts[self.buttons.index(label)]
        return Page(self.http, self.http.post(address, data=fields | typed))

    def follow(self, label):
        addresses = [address for text, address in self.links if text == label]
        assert addresses, f"No link reads {label!r}: {self.links}"
        return Page(self.http, self.http.get(addresses[0]))


class Pages:
    def __init__(self, lore, by=REVIEWER, *, signed_in=True):
        keyring = Keyring(lore.database, {"t": by})
        sign_ins = SignIns(lore.backend, keyring, identify=None)
        app = Starlette(routes=Site(sign_ins, OriginCheck(None, "127.0.0.1")).routes())
        self.http = TestClient(app, "http://127.0.0.1")
        if signed_in:
            self.http.post("/console/enter", data={"token": "t"}, follow_redirects=False)

    def front(self):
        return Page(self.http, self.http.get("/console"))

    def open(self, name, **parameters):
        reply = self.http.get(f"/console/{name}", params={"scope": f"repo:{REPO}", **parameters})
        return Page(self.http, reply)
