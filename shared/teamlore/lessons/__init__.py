"""Learn a team's lessons from its conversations.

`paragraphs` cuts turns up, and `ranker` scores each paragraph. The best are kept, and then either
`judge` has a model write lessons from them, or `unjudged` proposes them as they are.
"""
