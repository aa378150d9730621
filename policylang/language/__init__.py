"""Policy text to syntax tree to checked policy; lints and the formatter."""
