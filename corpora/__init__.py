"""The small sample mailbox that the demo and the tests use."""
