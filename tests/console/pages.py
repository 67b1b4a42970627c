"""The console's pages over HTTP, in the test's own process and with no browser."""

import html
import re
from html.parser import HTMLParser

from starlette.applications import Starlette
from starlette.testclient import TestClient

from teamlore.access.keyring import Keyring
from teamlore_gateway.console.signing_in import SignIns
from teamlore_gateway.console.site import Site
from teamlore_gateway.origins import OriginCheck
from tests.support.harness import REPO, REVIEWER


class Forms(HTMLParser):
    """Each button of a page, with the address and the fields that pressing it sends."""

    def __init__(self, markup):
        super().__init__()
        self.buttons = []
        self.action = None
        self.fields = {}
        self.open_tag = None
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.open_tag = (tag, attributes)
        if tag == "form":
            self.action = attributes.get("action")
            self.fields = {}
        elif tag == "input" and attributes.get("type") == "hidden":
            self.fields.setdefault(attributes["name"], []).append(attributes["value"])

    def handle_endtag(self, tag):
        self.open_tag = None

    def handle_data(self, text):
        tag, attributes = self.open_tag or (None, {})
        if tag == "textarea" and "name" in attributes:
            self.fields[attributes["name"]] = text
        elif tag == "button":
            own = {attributes["name"]: attributes["value"]} if "name" in attributes else {}
            self.buttons.append((text, self.action, self.fields | own))


class Page:
    def __init__(self, http, reply):
        self.http = http
        self.status = reply.status_code
        self.url = str(reply.url)
        self.markup = reply.text
        main = self.markup.partition("<main")[2]
        self.text = " ".join(html.unescape(re.sub("<[^>]*>", " ", f"<{main}")).split())
        self.buttons = [label for label, _, _ in Forms(self.markup).buttons]

    def press(self, label, **typed):
        """Send the form of the first button with this label."""
        _, action, fields = Forms(self.markup).buttons[self.buttons.index(label)]
        return Page(self.http, self.http.post(action, data=fields | typed))

    def follow(self, label):
        address = re.search(f'href="([^"]*)"[^>]*>{label}<', self.markup)[1]
        return Page(self.http, self.http.get(html.unescape(address)))

    def checkboxes(self):
        return re.findall('form="bulk" name="proposal" value="([^"]*)"', self.markup)


class Pages:
    def __init__(self, lore, by=REVIEWER, *, signed_in=True):
        keyring = Keyring(lore.database, {"t": by})
        sign_ins = SignIns(lore.backend, keyring, identify=None)
        app = Starlette(routes=Site(sign_ins, OriginCheck(None, "127.0.0.1")).routes())
        self.http = TestClient(app, "http://127.0.0.1")
        if signed_in:
            self.http.post("/console/enter", data={"token": "t"}, follow_redirects=False)

    def open(self, name, **parameters):
        reply = self.http.get(f"/console/{name}", params={"scope": f"repo:{REPO}", **parameters})
        return Page(self.http, reply)
