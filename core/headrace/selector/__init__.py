"""JMS message selectors. Loaded only when a Route has one, since the parser is slow to build."""
