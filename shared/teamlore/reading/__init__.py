"""Reading the history back: lists of conversations, and what a printed reference stands for."""
