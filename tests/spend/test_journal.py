from teamlore.providers import journal
from teamlore.providers.transport import Reply
from teamlore.scopes import epochs, tree
from teamlore.scopes.models import Scope
from teamlore.spend.budgets import Payer

REPLY = Reply("It quotes a turn.", cut_off=True)


def test_reply_is_stored_unless_a_purge_followed_its_question(lore):
    with lore.database.write() as tx:
        payer = Payer("distill", tree.ensure(tx, tree.SHARED).id)
        epoch = journal.look_up(tx, payer.scope_id, "early").purge_epoch
        journal.add(tx, payer, "early", REPLY, epoch)
        epochs.advance(tx, Scope.id == payer.scope_id)
        journal.add(tx, payer, "late", REPLY, epoch)

        assert journal.look_up(tx, payer.scope_id, "early").reply == REPLY
        assert journal.look_up(tx, payer.scope_id, "late").reply is None
