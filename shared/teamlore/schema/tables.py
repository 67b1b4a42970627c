"""Every table, gathered from the features that own them."""

from teamlore.access import models as access
from teamlore.blame import models as blame
from teamlore.checkpoints import models as checkpoints
from teamlore.db import identity
from teamlore.db.base import Base
from teamlore.evidence import models as evidence
from teamlore.graph import models as graph
from teamlore.jobs import models as jobs
from teamlore.lessons import models as lessons
from teamlore.memories import models as memories
from teamlore.providers import models as providers
from teamlore.review import models as review
from teamlore.scopes import models as scopes
from teamlore.search import models as search
from teamlore.sleep import models as sleep
from teamlore.spend import models as spend
from teamlore.tiers import models as tiers

# Importing a module of models adds its tables to the metadata. Listing the modules here keeps
# the imports from looking unused.
MODEL_MODULES = (
    identity,
    access,
    scopes,
    jobs,
    evidence,
    blame,
    checkpoints,
    memories,
    review,
    lessons,
    search,
    graph,
    tiers,
    sleep,
    spend,
    providers,
)
metadata = Base.metadata
