"""Entities and relations that a model extracts. Names that are not in the text are dropped."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from teamlore.graph.extraction import MAX_NAME_CHARS, MENTIONED_WITH, Extraction, Link, NamedEntity
from teamlore.providers.structured import asking_for

# The part of a prompt that describes a `ReportedGraph`.
REPLY_FORMAT = (
    '"entities": [{"name", "type": "person", "organization", "system", "concept", "location" or '
    '"other"}], "relationships": [{"source", "target", "relation": a verb}]'
)
# A single character would be found in almost any text.
_MIN_NAME_CHARS = 2
_MAX_LISTED = 30
_MAX_RELATION_CHARS = 40
_WORD = re.compile(r"[^\W_]+")


class ReportedEntity(BaseModel):
    name: str
    type: Literal["person", "organization", "system", "concept", "location", "other"]


class ReportedRelation(BaseModel):
    source: str
    target: str
    relation: str


class ReportedGraph(BaseModel):
    """The entities and relations that a model reports from some texts."""

    entities: Annotated[list[ReportedEntity], asking_for(maxItems=_MAX_LISTED)] = Field(
        default_factory=list
    )
    relationships: Annotated[list[ReportedRelation], asking_for(maxItems=_MAX_LISTED)] = Field(
        default_factory=list
    )

    def supported_by(self, text: str) -> Extraction:
        """Keep the entities that this text names, and the links between two of them."""
        folded_text = text.casefold()
        entities: dict[str, NamedEntity] = {}
        for reported in self.entities:
            entity = NamedEntity(reported.name.strip(), reported.type)
            has_valid_length = _MIN_NAME_CHARS <= len(entity.name) <= MAX_NAME_CHARS
            if has_valid_length and entity.key in folded_text:
                entities[entity.key] = entity

        links: set[Link] = set()
        for relationship in self.relationships:
            source = relationship.source.strip().casefold()
            target = relationship.target.strip().casefold()
            if source != target and source in entities and target in entities:
                links.add(Link(source, target, _relation_type(relationship.relation)))
        return Extraction(entities, links)


def _relation_type(verb: str) -> str:
    """Turn "Writes to" into "writes_to"."""
    slug = "_".join(_WORD.findall(verb.lower()))
    return slug[:_MAX_RELATION_CHARS] or MENTIONED_WITH
