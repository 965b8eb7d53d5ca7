"""A spam filter daemon that speaks SpamAssassin's spamd protocol."""
