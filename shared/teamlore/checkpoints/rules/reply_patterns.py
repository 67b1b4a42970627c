"""Patterns for an assistant's replies. The module `replies` applies them."""

from teamlore.checkpoints.rules.prose import phrase

# Sentences that report nothing.

FILLER = phrase(
    # Examples: "Good catch!", "You're absolutely right."
    r"(?:(?:good|great|excellent|fair|nice)(?: \w+)?|perfect|sure|ok(?:ay)?|got it|understood|yes"
    r"|thanks?(?: you)?|(?:that )?makes sense|you're (?:absolutely )?right|i see|found it"
    # Example: "The issue is clear now."
    r"|(?:the|there's the) (?:issue|problem)(?: is clear)?(?: now)?"
    # Example: "Now I have the full picture."
    r"|(?:now )?i (?:now )?(?:have|understand|see) .{0,50}(?:picture|understanding|structure))"
    r"[.!:]*$"
    # Examples: "Here's a summary of the changes:", "I see the issue."
    r"|here(?:'s| is| are) (?:a |the |what |my )[^.:`]{0,50}[.:]$"
    r"|(?:now |i think )?i (?:can |now )?(?:see|found|have|understand) (?:all )?(?:the |it)"
    r"[\w ]{0,25}[.!:]$"
    # Example: "Let me know if it fails."
    r"|let me know\b|feel free\b"
)
WELCOME = phrase(r"(?:you're welcome|glad|happy to|no problem|my pleasure|any ?time)\b")
# Example: "Next, I'll port the grammar."
INTENT = phrase(
    r"(?:(?:now|next|first|then|so),? )?(?:let me(?! know)|let's|i'll|i will|i'm going to|i need to"
    r"|i'm (?:now )?\w+ing|i also need to)\b"
    # Example: "That is a race, so let me add a lock."
    r"|.{1,160}(?:,| [-–—]) (?:so )?let me (?!know)"
)
# An order that the agent gives itself, or else the person. Example: "Now update the handler:"
ORDER = phrase(
    r"now (?!(?:i|we|you|it|the|a|an|that|this|these|there|all|both|each|every|only|when|if|on|in"
    r"|with|\w+s|\w+ed)\b)[a-z-]+\b"
)
# What opens a sentence and adds nothing. Examples: "Good catch - ", "Now I can see that "
INTERJECTION = phrase(
    r"(?:(?:good|great|excellent|fair)(?: \w+)?|perfect|sure|ok(?:ay)?|got it|understood|ah|hmm"
    r"|right|interesting|you're (?:absolutely )?right|i see|found it)(?:[,!:]| [-–—]) +"
    r"|(?:now )?i (?:can )?see (?:that )|looking at [^,]{1,40}, "
)
# Examples: "I was wrong about that.", "Actually, wait."
CONCEDES = phrase(
    r"\b(?:i was wrong|i misdiagnosed|scratch that"
    r"|(?:my|the) (?:earlier |previous |initial )?(?:analysis|diagnosis|assumption|theory) was"
    r" (?:wrong|incorrect)|actually,? wait|wait,? actually|right, sorry)\b"
)
# Example: "I'd recommend a warning."
RECOMMENDS = phrase(
    r"\b(?:recommend\w*|suggest\w*|i'd|the (?:simplest|best|right|cleanest) \w+ is)\b"
)
# Example: "That failure is unrelated."
EXCUSES_FAILURE = phrase(
    r"^(?=.*\b(?:fail\w*|errors?|tests?)\b).*"
    r"\b(?:pre-?existing|unrelated|not related|flaky|(?:is|are|as) expected)\b"
)
# Example: "All 12 tests pass." Not "All tests pass in the api package".
CLAIMS_PASS = phrase(
    r"(?:all (?:\w+ ){0,2}(?:tests|checks)|everything) (?:are |now )*pass\w*\b"
    r"(?! (?:in|for|except))"
)
# An intent that waits for the person. Example: "I'll push once you have looked."
STANDS_BY = phrase(r"\b(?:wait|leave|hold|stop here|once you|when you|if you|from now on|in mind)")

# Decisions and causes.

DECISION = phrase(
    # Example: "Design decision: ids are UUIDs."
    r"^(?:design )?decision\b[^:]{0,20}: \w"
    # Example: "I went with a hash."
    r"|\b(?:i|we)(?:'ve| have)? (?:decided|chose|chosen|opted|settled on|went with|picked|agreed)\b"
    # Example: "We'll stick with SQLite."
    r"|\b(?:i'll|we'll|we will|let's|i'm) (?:go|going|stick|sticking) with\b"
    # Examples: "I disagree with that comment.", "We don't need to lock."
    r"|\bi (?:dis)?agree with\b|\bwe (?:don't|do not) need to\b"
    # Example: "I used a set instead of a list."
    r"|\b(?:i|we)(?:'ll|'ve| will)? (?:us|kept|keep|pass|switch|mov|stor)\w*\b.{3,120}"
    r"\b(?:instead of|rather than|because)\b"
    # Example: "Rather than retry, we fail at once."
    r"|\b(?:instead of|rather than)\b.{3,120}, (?:i|we)\b"
)
# Example: "Key decisions:"
DECISION_LIST = phrase(r"(?:key |design |technical )?decisions?(?: made)?:?$")
FINDING = phrase(
    # Examples: "The root cause is a race.", "The hang was caused by a lock."
    r"\broot cause\b.{0,30}(?: is | was |: )|\b(?:is|was|were|are) caused by\b"
    # Example: "The real problem is that rows have no key."
    r"|^(?:so,? |what )?the (?:real |actual |underlying )?(?:issue|problem|bug|cause|culprit)"
    r"(?: here)?(?: is| was|:)(?! clear| fixed| resolved| now\b)"
    # Example: "The fix is to sort first."
    r"|^the fix (?:is|was|would be) to\b"
)

# Work that is left, and work that is done.

_TODO_WORDS = (
    r"(?:(?:recommended|suggested|natural|possible|optional) )?(?:next steps?|next up|next|to-?dos?"
    r"|follow-?ups?|remaining(?: work| tasks| items| steps| issues)?|still (?:to do|open|needed)"
    r"|left to do|what's (?:left|next)|what remains|not (?:yet )?done(?: yet)?"
    r"|outstanding(?: \w+)?)"
)
# Example: "Next steps (optional):"
TODO_LIST = phrase(rf"{_TODO_WORDS}(?: \([^)]*\)| (?:for|if) [^:]{{1,30}}| are)?:?$")
# Example: "Next step is to add a metric."
TODO_LABEL = phrase(rf"{_TODO_WORDS}(?: ?:| is(?: to)?| would be(?: to)?) (?=\S)")
TODO = phrase(
    # Examples: "We still have to migrate.", "The docs are still missing."
    r"\bstill (?:needs?|have|has) to\b|\bstill needs\b|\b(?:is|are) still (?:missing|to do|open)\b"
    # Example: "I haven't run the tests."
    r"|\b(?:i|we) (?:haven't|have not|didn't|did not|couldn't|could not|wasn't able to)(?: yet)? "
    r"(?:run|test|add|updat|implement|verif|writ|wir|migrat|deploy|push|finish|get |fix|figure)"
    # Example: "Paging is not yet implemented."
    r"|\bnot yet (?:implemented|tested|wired|done|covered|merged)\b|\bremains? to be\b"
    # Example: "You'll need to set the key."
    r"|\byou(?:'ll| will) (?:also |still )?need to\b|\bblocked (?:on|by)\b"
)
# Example: "None."
NOTHING = phrase(r"(?:none|nothing|n/a)\b")
# Example: "I updated the changelog."
CLAIMS_DONE = phrase(
    r"\b(?:done|added|updated|fixed|implemented|wrote|written|created|removed|finished|completed"
    r"|committed|migrated|merged|pushed|deployed|ran|pass(?:es|ed)?)\b"
)
# Examples: "It isn't merged.", "Tag it once it is merged."
NOT_YET = phrase(r"\b(?:not|never|yet|still|once|after|if|when|until)\b|n't\b")

# Questions.

# Example: "If you'd like, I can add a test."
OFFER = phrase(r"if you(?:'d| would)? (?:want|like)\b.{0,40}\bi can\b")
# Example: "Open questions:"
QUESTION_LIST = phrase(r"(?:open |unresolved |remaining )?questions?(?: for you)?:?$")
# Example: "Open question: who owns the queue?"
QUESTION_LABEL = phrase(r"open questions?: ")
# Example: "Is there anything else?"
COURTESY = phrase(r"\banything else\b|how can i help|what would you like (?:me )?to (?:do|work)")
