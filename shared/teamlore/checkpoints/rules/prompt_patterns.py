"""Patterns for what a person types. The module `prompts` applies them."""

import re

from teamlore.checkpoints.rules.prose import phrase

# Whole prompts.

# Examples: "yes, go ahead", "option 2"
APPROVAL = phrase(
    r"(?:(?:yes|yeah|yep|y|ok|okay|sure|please|go ahead|go for it|do it|do that|proceed|continue"
    r"|go on|keep going|sounds good|lgtm|both|(?:option )?[1-4a-c])\b[\s,.!]*)+$"
)
# Example: "Great, thanks!"
PLEASANTRY = phrase(
    r"(?:(?:thanks?|thank you|thx|great|perfect|nice|cool|awesome|good|hi|hello|hey|bye|ok|okay"
    r"|that's (?:all|it)|that works|looks good|for (?:now|today))\b[\s,.!]*)+$"
)
# A text of only these words says nothing about the work. Example: "ok, now commit this and push"
CHORE_WORDS = frozenset(
    "a add again ahead all also amend an and approved branch can carry change changes check clear "
    "commit commits continue cool could create do done draft everything fail failing fails fine "
    "fix fmt for force format git go going good great i is it its keep let lets lgtm like lint "
    "linter linting look looks make me message my new next now ok okay on open our perfect please "
    "pr proceed pull push ready rebase remote request rerun resume retry run s shall should sounds "
    "stage sure tests thanks that the them then these this those to try up us want we with work "
    "would y yeah yep yes you".split()
)
# Examples: "That's not right.", "It still fails."
CORRECTS = phrase(
    r"\b(?:that|this|it)(?:'s| is| was) (?:wrong|incorrect|not (?:it|the (?:issue|problem|cause)))"
    r"|\bnot (?:quite )?(?:correct|right|true)\b|\b(?:didn't|did not) (?:work|help|fix)"
    r"|\bstill (?:fail|broken|not|doesn't|happen|(?:get\w* )?the same)"
)
# Example: "No, that is the other table."
SAYS_NO = phrase(r"\W*(?:no|nope|nah|wrong)\b(?! (?:need|problem|worries|thanks))")
# Example: "Scrap that." Not "Don't forget that it is slow", nor "Ignore that warning".
RETRACTION = phrase(
    r"\b(?:scrap|scratch|forget|ignore|disregard) "
    r"(?:that(?: idea| plan| approach)?(?= *(?:[,.;:!—-]|$))|what i said\b)|\bi changed my mind\b"
)

# Prefixes that are stripped from a sentence before it is classified.

# Example: "Oh, and also, "
OPENER = phrase(r"(?:(?:also|and|but|oh|ok|okay|so|btw|please|good|great|thanks|yes)\b[ ,:.!-]*)*")
# Example: "No, "
REBUKE = phrase(r"(?:no|nope|wrong|actually|that's (?:wrong|not right|incorrect))\b[ ,:.!—–-]+")
# Examples: "Remember that ", "From now on, ", "House rule: "
RULE_LABEL = phrase(
    r"(?:remember(?: that|:|,)|(?:from now on|going forward|in (?:the )?future|as a rule"
    r"|for future reference|for the record)[,:]?|(?:house |team |our )?(?:rule|convention|policy):"
    r"|(?:one more |a )?(?:thing|rule) to remember:) +"
)

# What a sentence states.

_IN_THIS_REPO = r"in (?:this|our) (?:repo|repository|project|codebase|team|service)"
# "We never call it" is more often a bug report than a rule. "We never force-push" is a rule.
_HABIT = r"(?:use|prefer|commit|push|force|merge|deploy|squash|rebase|release|require|pin|write)\b"
# Words after "always" or "never" that are not imperatives: "never mind", "always fails".
# The two suffix patterns match "worked" but not "need", and "fails" but not "pass".
_NOT_IMPERATIVE = (
    r"mind|seen|had|been|heard|thought|got|get\b|knew|\w+[^e\W]ed\b|\w+[^s\W]s\b|the\b|a\b"
    r"|ran\b|did\b"
)
RULE = phrase(
    # Example: "Never edit generated files."
    r"(?:(?:we|you) (?:should|must) |important: )?(?:always|never|don't ever|do not ever) "
    rf"(?!{_NOT_IMPERATIVE})"
    # Example: "We always squash."
    rf"|we (?:always|never) {_HABIT}"
    # Example: "In this repo, all times are UTC."
    rf"|{_IN_THIS_REPO},? (?:we|all|every|use|don't|always|never)\b"
    # Example: "Don't add dependencies in this project."
    rf"|(?:we (?:use|don't|do not|always|never)|use|don't)\b.+ {_IN_THIS_REPO}\b"
    # Example: "Our convention is one class a file."
    r"|our (?:rule|convention|policy) is\b"
    # Example: "We use pnpm, not npm."
    r"|we (?:use|prefer) .{2,60}(?:, not|, never| instead of) "
    # Example: "Migrations must never drop a column."
    r"|[^:]{3,80} (?:must|should) (?:always|never) "
)
# Example: "We never call the cleanup, that's the bug."
BUG_REPORT = phrase(r"\b(?:that's|which is) (?:the (?:bug|problem|issue)|why|wrong)\b")
# Example: "I prefer short names."
PREFERENCE = phrase(r"i (?:always )?prefer\b")
# Example: "It is in cents, not dollars."
CONTRAST = phrase(r"\S(?:, not|, never| instead of| rather than) (?!sure|yet|really|that|this)\S")
CORRECTION = phrase(
    # Example: "Stop using npm, use pnpm."
    r"(?:don't|do not|stop) us(?:e|ing) .{2,80}[,;—–-] ?use "
    # Example: "Use UTC instead of local time."
    r"|use .{2,60}(?:, not| instead of) "
)
DECISION = phrase(
    # Example: "Decision: money is stored in cents."
    r"decision: "
    # Example: "We chose UUIDv7 for ids."
    r"|we(?:'ve| have)? (?:decided|chose|chosen|agreed|settled on|standardi[sz]ed on)\b"
    # Example: "Let's use Redis because it is there already."
    r"|(?:let's|we'll|we will|we're) (?:go with|going with|stick with|use|switch to|keep)\b"
    r".{3,1000}\b(?:because|since|instead of|rather than)\b"
)
# A decision with no reason. Example: "Let's go with Redis."
CHOICE = phrase(r"(?:let's|we'll|we will) (?:go with|stick with|use|switch to)\b|go with\b")
# Only a label such as "TODO: " is consumed. The rest is a lookahead, so it stays in the to-do.
TODO = phrase(
    # Example: "TODO: update the changelog"
    r"(?:to-?do|later|next (?:time|session)|tomorrow|follow-?up)[:,] +(?=\S)"
    # Example: "We still need to add a metric."
    r"|(?=we (?:still|also|will|'ll) need to\b|we still have to\b|remind me to\b"
    # Example: "Leave the docs for later."
    r"|.{3,80}\b(?:for (?:later|tomorrow)|(?:in|for) (?:the )?next session)\b)"
)
PUTS_OFF = phrase(r"\b(?:to-?do|later|next (?:time|session)|tomorrow|follow-?up|remind me)\b")

# What stands around a statement. See the module `surroundings`.

# An opening that marks a rule as the speaker's own. Example: "Also, never edit it by hand."
OWN_WORDS = phrase(r"(?:also|btw|oh|please|i)\b")
# A heading that only announces rules, or the request. Examples: "Our conventions:", "Two things:"
RULES_HEADING = phrase(
    r"(?:(?:here|are|is|some|a|few|couple|of|one|two|three|more|other|the|our|my|these|new|key"
    r"|team|house|ground|project|repo|coding|code|style|design|general|important|please|also|and"
    r"|to|for|this|follow|remember|keep|in|mind|from|now|on|going|forward|rules?|conventions?"
    r"|guidelines?|standards?|constraints?|requirements?|decisions?|preferences?|notes?|things?"
    r"|reminders?|instructions?|context|summary|task)\b[ ,:.!]*)+"
)
# A heading that says where its rules hold. Examples: "For the legacy folder:", "In tests only:"
LIMITING_LEAD = phrase(
    r"^(?:(?:our |the )?(?:rules|conventions) )?(?:only )?(?:for|in|on|under|when|if|while) "
    r"|\b(?:appl(?:y|ies)|holds?) only\b|\bonly (?:appl(?:y|ies)|holds?)\b"
)
# Examples: "That applies only to the legacy folder.", "Except in tests."
LIMIT = phrase(rf"\b(?:only|except|exceptions?|unless|applies)\b|{LIMITING_LEAD.pattern}")
# Example: "The wiki had this rule."
OF_RULES = phrase(r"\b(?:rules?|polic(?:y|ies)|advice|guidelines?|appl(?:y|ies)|the following)\b")
POINTS_BACK = phrase(r"\b(?:it|that|this|them|these|those|above|anyway|opposite)\b")
# Examples: "It is wrong.", "Ignore that."
DISOWNS = phrase(
    r"(?:\b(?:is|are|was|were)|'s) (?:\w+ )?(?:wrong|outdated|obsolete|nonsense)\b"
    r"|\b(?:ignore|disregard|forget) (?:it|that|this|them|these|those)\b|\bno longer\b"
)
# A request for work. Examples: "Fix the login page.", "Now, can you add a test?"
REQUEST = phrase(
    r"(?:(?:now|then|next|first|ok|okay|so|also|and|please)\b[ ,]*)*"
    r"(?:(?:can|could|would) you (?:please )?|let's |help me )?"
    r"(?:add|build|check|commit|continue|create|deploy|finish|fix|implement|investigate|look|make"
    r"|migrate|move|open|port|push|refactor|rename|review|run|set up|start|test|update|write) "
)

# Signs that a statement means nothing outside its conversation.

# Examples: "Skip the slow tests for now.", "Go with the second option."
FLEETING = phrase(
    r"\b(?:for now|right now|today|tonight|this time|just this once|temporarily|for the moment"
    r"|(?:in|for|on) this (?:pr|branch|commit|task|session|conversation|case|one|step)"
    r"|above|below|option \w|(?:first|second|third|last) (?:one|option|approach))\b"
)
# A pronoun among the first four words. Example: "Never do that again."
POINTS_AT_CONTEXT = phrase(
    r"^(?:\S+ ){0,3}(?:it|them|these|those|this(?! (?:repo|project|codebase|team|service))"
    r"|(?<!decided )(?<!agreed )(?<!is )that)\b"
)
# Braces, a long URL or a place in a file. Example: "at main.py:12"
MACHINE_TEXT = re.compile(r"[{}]|://\S{60}|\w\.\w+:\d+")
