"""What a model adds to the graph. A name that the text does not hold is dropped."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from teamlore.graph.extraction import Found, Link, Named
from teamlore.providers.structured import asking_for

SHAPE = (
    '"entities": [{"name", "type": "person", "organization", "system", "concept", "location" or '
    '"other"}], "relationships": [{"source", "target", "relation": a verb}]'
)
_LONGEST_NAME = 120


class Thing(BaseModel):
    name: str
    type: Literal["person", "organization", "system", "concept", "location", "other"]


class Tie(BaseModel):
    source: str
    target: str
    relation: str


class Reading(BaseModel):
    entities: Annotated[list[Thing], asking_for(maxItems=30)] = Field(default_factory=list)
    relationships: Annotated[list[Tie], asking_for(maxItems=30)] = Field(default_factory=list)

    def found_in(self, text: str) -> Found:
        named = (Named(each.name.strip(), each.type) for each in self.entities)
        folded = text.casefold()
        held = {e.key: e for e in named if 1 < len(e.name) <= _LONGEST_NAME and e.key in folded}
        links = (
            Link(tie.source.strip().casefold(), tie.target.strip().casefold(), _slug(tie.relation))
            for tie in self.relationships
        )
        return Found(held, {each for each in links if len(held.keys() & each[:2]) == 2})


def _slug(relation: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", relation.lower()))[:40] or "mentioned_with"
